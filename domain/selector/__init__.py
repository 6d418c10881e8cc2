"""Selectors: small models that pick a treatment per task, and how they come to be trusted."""
