"""Everything that is computed from audited events: figures, reports, lineages and pages.

Each protocol has a folder, whose ``models.py`` declares its JSON. ``report/`` puts their figures
together, ``render/`` writes them out, and ``common/`` holds what they share. Start with
``report/build.py``.
"""
