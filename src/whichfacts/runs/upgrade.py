"""Bringing the logs of an earlier release up to date. No language model is asked."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import fsspec
from inspect_ai import score
from inspect_ai.log import read_eval_log, write_eval_log

from whichfacts.experiments.scorers import answer_meaning, graph_use
from whichfacts.experiments.task import Setup


def bring_up_to_date(paths: Iterable[str], setup: Setup) -> None:
    """Add today's scores to each log, after those that it has. A report takes the newest."""
    with ThreadPoolExecutor(1) as thread:  # the caller's may have an event loop running
        for path in paths:
            thread.submit(_rescore, path, setup).result()


def _rescore(path: str, setup: Setup) -> None:
    offline = [] if setup.judge else [answer_meaning(bool(setup.encoder), judge=False)]
    scorers = [graph_use(setup.matcher), *offline]
    log = score(
        read_eval_log(path), scorers, model="none/none", action="append", display="none", copy=False
    )
    filesystem, name = fsspec.url_to_fs(path)
    write_eval_log(log, f"{path}.new", format="json" if path.endswith(".json") else "eval")
    filesystem.mv(f"{name}.new", name)
