"""What the projections of all protocols share: documents, pictures, links and subjects.

Start with ``subjects.py``, which says what a protocol supplies to be reported on. ``models.py`` is
the base of reports' JSON, and ``resolver.py`` finds what a user meant by a name.
"""
