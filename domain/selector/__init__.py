"""Selectors: small models that pick a treatment for each task, and the rules for testing one.

The results of discovery campaigns are frozen as a training table (``discoveries.py``). A selector
is fitted on it, calibrated and frozen (``stages.py``), and then tested as an arm of a new campaign
(``guards.py``). Start with ``events.py`` and ``rules.py``.
"""
