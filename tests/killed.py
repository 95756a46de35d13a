"""Runs a command again and again, killing it in the middle of a later write each time, until it gets through."""

import itertools
import os
import signal
import sys
from pathlib import Path

import scipy.optimize  # noqa: F401 - This and the next are loaded once, for all the forks.

import bibletensor.cli.experiments  # noqa: F401
from bibletensor.cli.main import main


def run_until_write(fatal):
    writes = itertools.count(1)
    replace = Path.replace

    def dying(partial, path):
        if next(writes) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return replace(partial, path)

    Path.replace = dying
    main(sys.argv[1:])
    os._exit(0)


for fatal in itertools.chain([2, 6, 9, 17], itertools.count(24)):
    if (child := os.fork()) == 0:
        run_until_write(fatal)
    if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
        sys.exit(status)
    print("killed", flush=True)
