"""Everything that does I/O: the command line, examples, importers, runners and operations.

Imports run one way: ``cli``, ``example``, ``importers``, ``runners``, ``web``, then ``operations``
and ``usercode``. The loose modules here, and ``exploration``, are released import paths that only
pass names on. Start with ``cli/commands.py``.
"""
