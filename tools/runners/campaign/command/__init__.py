"""Putting any harness under a plan. Start with ``launcher.py``, which runs ``launch.py``."""
