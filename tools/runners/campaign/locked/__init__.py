"""Running the builders that an arena config locks. Start with ``builder_runtime.py``."""
