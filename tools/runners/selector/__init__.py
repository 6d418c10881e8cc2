"""Training selectors on a ledger, their files, and the payload builder of policy arms."""
