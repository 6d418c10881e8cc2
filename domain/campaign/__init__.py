"""Campaigns: a plan that is fixed first, and the cells that are then run under it.

A campaign passes its gates and its preflight, is registered, runs its cells, and is closed. Each of
those streams, and that of an import, has three modules: ``*_events``, ``*_state`` and ``*_rules``.
Start with ``plan.py``, then ``campaign_events.py`` and ``cell_rules.py``.
"""
