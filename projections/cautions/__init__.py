"""Cautions: what could undo a result, although its events break no rule.

Start at ``gather.py``, which adds them to an audit's findings. ``campaigns.py`` gives the view of
a campaign over which they are written, whatever its design.
"""
