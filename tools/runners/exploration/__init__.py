"""The host of an exploration, its roles and its tool broker. ``tools.explore`` is the API."""
