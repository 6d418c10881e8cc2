"""AgentEvolve's workload records: schedules, lists of variations and case files.

Start with ``records.py``; ``case_check.py`` verifies a whole case file.
"""
