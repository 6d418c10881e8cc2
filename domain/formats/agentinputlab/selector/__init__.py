"""agentinputlab's selector files: bundles, discovery freezes, policy manifests and models.

Start with ``bundle.py``.
"""
