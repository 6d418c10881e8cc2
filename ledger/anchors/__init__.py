"""Offline checks of what outside parties said about a seal. Nothing here does any I/O."""
