"""A process that loads torch while the command does, so that workers can be forked from it at once.

Only the command line starts one, since the standard library runs a program's main module again in each fork.
This module does not import torch.
"""

import os
import signal
import sys
from contextlib import suppress
from multiprocessing import get_context
from multiprocessing.context import BaseContext

_context: BaseContext | None = None


def start_fork_server(preloaded_module: str) -> None:
    """Start the server, which ends with this process. Only on Linux is it safe to fork once torch is loaded."""
    global _context
    if sys.platform != "linux":
        return
    from multiprocessing import forkserver

    # The server inherits these. It finds the modules that this process does, and leaves Ctrl-C to it.
    environment = os.environ.copy()
    os.environ.update(PYTHONSAFEPATH="1", PYTHONPATH=os.pathsep.join(sys.path))
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(OSError):  # The path of its socket may be too long, and loky then starts the workers.
        forkserver.set_forkserver_preload([preloaded_module])
        forkserver.ensure_running()
        _context = get_context("forkserver")
    signal.signal(signal.SIGINT, on_interrupt)
    os.environ.clear()
    os.environ.update(environment)


def worker_context() -> BaseContext:
    """Return what starts a worker: the server if there is one, or else loky, which starts each afresh."""
    if _context is not None:
        return _context
    from joblib.externals.loky.backend import get_context as loky_context  # A small run need not wait for this import.

    return loky_context("loky")
