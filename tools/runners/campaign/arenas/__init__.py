"""Running an arena, whether a class or a command. Start with ``arena_runtime.py``."""
