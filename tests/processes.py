"""`python -m whichfacts` in its own process, forked from one that has done the slow imports."""

import atexit
import multiprocessing
import os
import runpy
import signal
import sys

_forking = multiprocessing.get_context("forkserver")
_forking.set_forkserver_preload(
    [
        "whichfacts.cli.study",
        "whichfacts.runs.study",
        # Inspect imports these as an eval starts.
        "inspect_ai.agent._acp.server",
        "inspect_ai.model._providers.anthropic",
        "inspect_ai.model._providers.vllm",
    ]
)


def command(words, errors, on_ctrl_c):
    """A process that is yet to be started. Its standard error goes to the file `errors`."""
    arguments = [str(word) for word in words], dict(os.environ), errors, on_ctrl_c
    return _forking.Process(target=_run, args=arguments)


def _run(words, environment, errors, on_ctrl_c):
    os.environ.clear()
    os.environ.update(environment)
    with errors.open("w") as file:
        os.dup2(file.fileno(), sys.stderr.fileno())
    signal.signal(signal.SIGINT, on_ctrl_c)
    sys.argv[1:] = words
    try:
        runpy.run_module("whichfacts", run_name="__main__")
    finally:
        atexit._run_exitfuncs()  # as the interpreter does, and multiprocessing does not
