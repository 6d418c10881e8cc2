"""Tables of scores in CSV, TSV, JSON, workbooks or Parquet, long or wide, as people save them.

Start with ``table``. ``opening`` gets the rows of any file, and ``columns`` finds out what each
column holds.
"""
