"""The tasks of a campaign or a run, with what each system made of them side by side.

``model.py`` has the shapes, ``catalog.py`` finds a subject's tasks, and ``readable.py`` turns
users' JSON into conversations and plain text. Pages and ``show --task`` print the same views.
"""
