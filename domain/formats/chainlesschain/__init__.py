"""ChainlessChain's exploration records: plans, manifests, receipts and case files.

Start with ``case.py``; ``case_check.py`` verifies a whole case file.
"""
