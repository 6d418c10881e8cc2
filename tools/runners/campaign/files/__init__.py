"""Reading a user's files into a ``Study``. Start with ``from_toml.py``."""
