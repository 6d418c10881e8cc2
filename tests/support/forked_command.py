"""An ``evalledger`` for shell scripts that forks the test's process instead of starting Python.

A page of the manual runs many commands, and each would spend most of its time on imports that the
test's process has already made. Each command is still a process of its own, with the script's
folder, variables and standard streams, and it begins at the real entry point.
"""

import json
import os
import socket
import sys
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from evalledger.tools.cli.main import main

_PROGRAM = """\
#!/bin/sh
exec '{python}' -IS '{folder}/ask.py' '{folder}/socket' "$@"
"""
_ASK = """\
import json, os, socket, sys
with socket.socket(socket.AF_UNIX) as link:
    link.connect(sys.argv[1])
    socket.send_fds(link, [b"."], [0, 1, 2])
    link.sendall(json.dumps([os.getcwd(), dict(os.environ), sys.argv[2:]]).encode() + b"\\n")
    sys.exit(int(link.recv(16) or 125))
"""


class ForkedCommand:
    """Put ``folder`` first on a script's PATH, and call ``serve`` while that script runs."""

    def __init__(self, folder, listener):
        self.folder, self._listener = folder, listener

    def serve(self, script):
        """Run the commands that a process asks for, until it ends."""
        children = []
        while script.poll() is None:
            with suppress(TimeoutError), self._listener.accept()[0] as link:
                if not (child := os.fork()):
                    _be_the_command(link)
                children.append(child)
        for child in children:
            os.waitpid(child, 0)


@contextmanager
def forked_command():
    with TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/socket")
        listener.listen()
        listener.settimeout(0.02)
        Path(folder, "ask.py").write_text(_ASK)
        program = Path(folder, "evalledger")
        program.write_text(_PROGRAM.format(python=sys.executable, folder=folder))
        program.chmod(0o700)
        yield ForkedCommand(folder, listener)


def _be_the_command(link):
    code = 125
    try:
        _, streams, _, _ = socket.recv_fds(link, 1, 3)
        folder, variables, arguments = json.loads(link.makefile().readline())
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        opened = (os.fdopen(number, mode, closefd=False) for number, mode in enumerate("rww"))
        sys.stdin, sys.stdout, sys.stderr = opened
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(variables)
        sys.argv = ["evalledger", *arguments]
        main()
    except SystemExit as leaving:
        code = leaving.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(Exception):
            sys.stdout.flush()
            sys.stderr.flush()
            link.sendall(str(code).encode())
        os._exit(0)
