"""Readers of the result files of other harnesses. None needs its harness installed."""
