"""Tables of scores in CSV, TSV, JSON Lines or JSON, long or wide, as people save them.

Start with ``table``. ``delimited`` and ``json_rows`` read the rows, and ``columns`` finds out what
each column holds.
"""
