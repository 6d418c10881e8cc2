"""Reports on campaigns: paired effects, completeness, parity and gates.

Start with ``report.py``. ``models.py`` declares the JSON.
"""
