"""The pages of ``projections/site``, served on this machine or written as files.

``server.py`` answers requests, ``following.py`` audits the ledger again when it changes, and
``folder.py`` writes a site's folder.
"""
