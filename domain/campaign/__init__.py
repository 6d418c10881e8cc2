"""Campaigns: gates, then preflight, then registration, cells and the close."""
