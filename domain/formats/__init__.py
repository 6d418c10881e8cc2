"""The records of other projects, with their digests and checks, exactly as they define them.

Our own protocols build on these, and nothing here knows of our events. There is one folder for each
project.
"""
