"""Reports on selectors: their history, and the figures of a campaign that tests one.

Start with ``history.py``. ``repeat.py`` fits a selector again for the deep audit.
"""
