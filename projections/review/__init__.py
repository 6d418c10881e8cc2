"""What a reviewer's signed statement says, and how ``verify`` words it.

Start with ``models.py``. ``tools/operations/reviews.py`` checks, signs and opens one.
"""
