"""Offline checks of what witnesses and timestamp authorities said about a seal.

Start with ``check.py``. ``recorded.py`` has the event that records an anchor, and the other modules
each read one outside format. Nothing here does any I/O.
"""
