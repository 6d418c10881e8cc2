"""Tables of scores in CSV, TSV, JSON, workbooks or Parquet, long or wide, as people save them.

Start with ``table``. ``opening`` gets the rows of any file, ``columns`` finds out what each
column holds, ``reading`` makes records of the rows, and ``figures`` adds the means and totals.
"""
