"""``python -m evalledger`` is the ``evalledger`` command."""

from .tools.cli.main import main

if __name__ == "__main__":
    main()
