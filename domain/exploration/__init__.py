"""Explorations: budgeted rounds that improve a memory, signed by four independent roles.

Start with ``events.py``, then ``state.py`` and ``view.py``. ``aggregate.py`` joins them to the
rules, which ``admit_host.py`` and ``admit_role.py`` apply.
"""
