"""The report of an exploration: its steps, what they spent, and the memory that was frozen.

Start with ``report.py``. ``attempts.py`` summarises each step, and ``models.py`` declares the JSON.
"""
