"""Running the builders that an agentinputlab arena config names and locks by fingerprint.

Start with ``builder_runtime.py``. ``builders.py`` loads a builder and checks it against its lock.
"""
