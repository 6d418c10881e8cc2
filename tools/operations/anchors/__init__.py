"""Witnesses and timestamp authorities: their clients, a witness to run, and the user's settings."""
