"""What an event must meet, whatever its protocol, and how a protocol adds rules of its own.

Start with ``judge.py``, which the writer and the audit both call. ``aggregate.py`` says what a
protocol supplies.
"""
