"""Events and rules, one subpackage for each protocol. Nothing here does I/O."""
