"""Campaigns: a plan that is fixed first, and the cells that are then run under it.

A campaign passes its gates and its preflight, is registered, runs its cells, and is closed. Each of
those streams, and that of an import, has three modules: ``*_events``, ``*_state`` and ``*_rules``.

There are two designs, which differ only in their plan and in the steps of a cell. One pairs
treatments of an agent (``plan.py``). The other compares systems (``systems_plan.py``, ``trial_*``).
Start with ``base_plan.py``, then ``campaign_events.py`` and ``cell_rules.py``.
"""
