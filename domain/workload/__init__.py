"""Optimiser campaigns that choose from sealed lists, after AgentEvolve's workload protocol."""
