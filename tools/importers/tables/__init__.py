"""Tables of scores in CSV, TSV, JSON Lines or JSON, long or wide, as people save them."""
