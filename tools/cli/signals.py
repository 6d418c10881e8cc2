"""Ending a command in one way, whether by Ctrl-C, a job's cancellation or a closed terminal."""

import os
import signal


def interrupt_on_termination() -> None:
    """Make SIGTERM and SIGHUP raise KeyboardInterrupt, so that open attempts are recorded.

    A signal that is ignored, as SIGHUP is under ``nohup``, stays ignored.
    """
    known = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    taken = [each for each in known if signal.getsignal(each) == signal.SIG_DFL]
    for each in taken:
        signal.signal(each, signal.default_int_handler)

    def restore() -> None:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)

    # A pool of processes ends its workers with SIGTERM, and expects them to go silently.
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=restore)
