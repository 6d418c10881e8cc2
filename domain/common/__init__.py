"""What the protocols share.

``canonical.py`` gives the JSON that digests are taken of, and is the place to start.
``arithmetic.py`` has the mean that rules recompute, ``validators.py`` has checks on fields, and
``redaction.py`` finds credentials in attachments and plans.
"""
