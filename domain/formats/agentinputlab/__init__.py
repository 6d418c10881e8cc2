"""The records and digests of the arena protocol, as agentinputlab defines them."""
