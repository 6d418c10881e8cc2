"""Runs: per-task scores from other harnesses, and the figures that follow from them."""
