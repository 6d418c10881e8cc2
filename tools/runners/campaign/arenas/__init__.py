"""Running a user's arena, whether a class or a command.

Start with ``arena_runtime.py``. ``arena_command.py`` makes a program look like such a class.
"""
