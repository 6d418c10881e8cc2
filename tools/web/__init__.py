"""What is served or opened in a browser: the receipt verifier's page and the witness's server.

Start with ``verifier``.
"""
