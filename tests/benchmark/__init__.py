"""The benchmark: ``make bench``. Its tasks and scores are synthetic."""
