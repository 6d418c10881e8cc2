"""Run directories, arena configs and manifests that agentinputlab wrote or reads."""
