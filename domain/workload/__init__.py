"""Workloads: searches in which an optimiser picks candidates from lists recorded beforehand.

The protocol follows AgentEvolve's. Start with ``events.py``, then ``state.py``. ``aggregate.py``
joins them to the rules, which ``preparation.py`` and ``search.py`` apply.
"""
