"""The report of an optimiser's search: its best candidates and their family tree.

Start with ``report.py``. ``models.py`` declares the JSON, and ``pictures.py`` has the charts.
"""
