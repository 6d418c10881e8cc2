"""The work that ``record.py`` records for a release, and the files that it keeps."""
