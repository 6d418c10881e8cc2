"""Rankings of systems that ran the same tasks, whether in runs, in campaigns or in files.

Start with ``ranks.py``. ``entrants.py`` says what is ranked, and ``benchmarks.py`` finds all the
groups in a ledger that can be.
"""
