"""Running cells in other processes, or on a Dask cluster. Start with ``workers.py``."""
