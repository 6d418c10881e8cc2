"""Run directories, arena configs and manifests that agentinputlab wrote or reads.

``formats`` recognises them. Start with ``run``, which reads one run directory; ``campaign`` checks
several together, and ``record`` appends them to a ledger.
"""
