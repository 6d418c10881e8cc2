"""The report of an exploration: its steps, what they spent, and the memory that was frozen.

Start with ``report.py``. ``models.py`` declares the JSON.
"""
