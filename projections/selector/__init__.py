"""Views of selectors: their history, what an audit can repeat, and a policy campaign's figures."""
