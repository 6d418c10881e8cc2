"""The benchmark: ``python -m evalledger.tools.bench``. Its tasks and scores are synthetic."""
