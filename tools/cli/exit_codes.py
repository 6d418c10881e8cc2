"""The exit codes of the command line, beyond those of a verdict."""

INTERRUPTED = 130
"""What a shell reports for a command that was ended with Ctrl-C."""
