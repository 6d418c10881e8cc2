"""Running the cells of a campaign that compares systems. Start with ``trial_attempt.py``."""
