"""A process that ends a server and its workers once the run that started them is over.

The run holds our standard input open. The system closes it however the run ends, `kill -9` too.
This file is run by its path, so that it starts without importing the package.
"""

import select
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

GRACE_SECONDS = 5
_TICK_SECONDS = 0.5


def watch(server: psutil.Process) -> None:
    """Wait for the end of the run or of `server`, then end what is left of the server."""
    family, over = {server}, False
    while not over:
        over = bool(select.select([sys.stdin], [], [], _TICK_SECONDS)[0]) or not _alive([server])
        # Workers are noted as they appear: once their parent dies, nothing leads to them.
        with suppress(psutil.Error):
            family.update(server.children(recursive=True))
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in _alive(family):
            with suppress(psutil.Error):
                stop(process)
        deadline = time.monotonic() + GRACE_SECONDS
        while _alive(family) and time.monotonic() < deadline:
            time.sleep(0.02)


def _alive(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    found = []
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess):
        watch(psutil.Process(int(sys.argv[1])))
