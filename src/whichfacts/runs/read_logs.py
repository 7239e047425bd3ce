"""From folders of logs to one table of trials."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import fsspec
import pandas as pd

from whichfacts.analysis.graph_use import with_graph_blind
from whichfacts.core import garbage
from whichfacts.core.conditions import FULL, Condition
from whichfacts.core.domain import LONG_REPLY
from whichfacts.core.encoders import distance
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.files import SUPERSEDED, is_remote
from whichfacts.core.search_plan import Search
from whichfacts.core.trials import (
    COLUMNS,
    DETAILS,
    KEY,
    ModelFacts,
    Notice,
    Omission,
    Trials,
    differences,
)
from whichfacts.experiments import EXPERIMENTS
from whichfacts.experiments.scorers import unpack
from whichfacts.metrics import METRICS
from whichfacts.metrics.catalogue import AGREES, agreement
from whichfacts.models.registry import load_registry, resolve
from whichfacts.models.requests import DEFAULT_MAX_TOKENS
from whichfacts.report.wording import count, listed
from whichfacts.runs.log_file import ANSWERS_PRUNED, SEARCH, TaskLog, UnreadableLog, read_task_log
from whichfacts.selectors.select import fingerprints

CHECKS = "checks"
"""The subfolder whose numbered folders hold searches made afresh. Reports pass over it."""

_SET_APART = re.compile(rf"/({SUPERSEDED}|{CHECKS}/afresh-\d+)/")


@dataclass
class Survey:
    """The files under some folders: our runs, other tasks' logs, and damaged files with why."""

    runs: list[TaskLog] = field(default_factory=list)
    foreign: list[str] = field(default_factory=list)
    corrupt: dict[str, str] = field(default_factory=dict)


def read_trials(*log_dirs: str | Path) -> Trials:
    """Every trial in the logs under `log_dirs`, which may be `s3://` URLs or single logs.

    Raises:
        InputError: There is none, or two logs were made with different settings.
    """
    found = survey(path for log_dir in log_dirs for path in list_logs(str(log_dir)))
    if not any(run.rows for run in found.runs):
        others = "".join(f" {notice.message}" for notice in _file_notices(found))
        raise InputError(
            f"No scored whichfacts log is under {', '.join(map(str, log_dirs))}.{others} "
            "Make some with `whichfacts study` or `inspect eval tasks/baseline.py`."
        )
    trials = combine(found, str(log_dirs[0]) if len(log_dirs) == 1 else None)
    changed = tuple(_changed_selectors(trials.selector_digests))
    message = (
        "has changed since these results were made, and nothing here certifies it as it is now. "
        "Run the command that made them again."
    )
    notices = (Notice("changed_selector", f"{name} {message}") for name in changed)
    return replace(trials, changed_selectors=changed, notices=(*notices, *trials.notices))


def _changed_selectors(logged: Mapping[str, str]) -> Iterator[str]:
    """Results are about a selector's content, so they say nothing of a file that was replaced."""
    for name, content in sorted(logged.items()):
        with suppress(InputError):  # the logs are read somewhere else, without it
            if fingerprints([name]).get(name, content) != content:
                yield name


def list_logs(location: str, depth: int | None = None) -> list[str]:
    """The paths of the Inspect logs at or below `location`, without superseded ones."""
    filesystem, root = fsspec.url_to_fs(location)
    filesystem.invalidate_cache()
    if not filesystem.exists(root):
        raise InputError(f"{location} does not exist. Name the folder that holds the .eval logs.")
    paths = []
    for name in sorted(filesystem.find(root, maxdepth=depth)):
        path = PurePosixPath(name)
        # Inspect's JSON logs begin with their date, which tells them from other JSON files.
        is_log = path.suffix == ".eval" or path.match("[0-9][0-9][0-9][0-9]-*T*_*.json")
        if is_log and not _SET_APART.search(f"/{path.relative_to(root)}"):
            paths.append(filesystem.unstrip_protocol(name) if is_remote(location) else name)
    return paths


@garbage.held()
def survey(paths: Iterable[str]) -> Survey:
    """Read each log once."""
    found = Survey()
    shared: dict[tuple[str, ...], dict[str, Problem]] = {}
    for path in dict.fromkeys(paths):
        try:
            run = read_task_log(path)
        except UnreadableLog as error:
            found.corrupt[path] = str(error)
            continue
        if run is None:
            found.foreign.append(path)
            continue
        # Every log repeats its problems; one copy of each keeps memory flat.
        run.problems = shared.setdefault((run.signature["data"], *run.problems), run.problems)
        found.runs.append(run)
    return found


def combine(found: Survey, folder: str | None) -> Trials:
    """One table from the runs.

    Args:
        folder: Where a study would add to these runs, if they are all in one place.
    """
    runs = sorted((run for run in found.runs if run.rows), key=lambda run: (run.created, run.path))
    _check_comparable(runs)
    rows, repeats = _distinct_rows(runs)
    packed = {text: vector for run in runs for text, vector in run.embeddings.items()}
    embeddings = {text: unpack(vector) for text, vector in packed.items()}
    folder = None if folder == runs[0].path else folder
    skipped, left_out = _omissions(runs)
    table = _with_distances(_table(rows), embeddings)
    problems = dict(sorted({i: p for run in runs for i, p in run.problems.items()}.items()))
    if not all(run.has_agreement for run in runs):  # then by words for all, so that they pair
        table[AGREES] = agreement(table, problems)
    searching: dict[str, list[TaskLog]] = defaultdict(list)
    for run in runs:
        if SEARCH in run.record:
            searching[run.model].append(run)
    models = sorted({run.model for run in runs})
    trials = Trials(
        table=table,
        problems=problems,
        embeddings=embeddings,
        signature=runs[-1].signature,
        models={m: _model_facts([run for run in runs if run.model == m]) for m in models},
        origin=runs[-1].record["origin"],
        rerun=_rerun_flags(runs, None if searching else folder),  # a study needs its own
        notices=(*_file_notices(found), *repeats, *(o.notice for o in (*skipped, *left_out))),
        experiments=tuple(EXPERIMENTS.values()),
        skipped=skipped,
        left_out=left_out,
        folder=folder,
        searches={model: _latest(own) for model, own in searching.items()},
        requests={m: len({k for run in own for k in run.calls}) for m, own in searching.items()},
        answers_pruned={
            r.condition: tuple(r.record[ANSWERS_PRUNED]) for r in runs if ANSWERS_PRUNED in r.record
        },
        selector_digests={k: v for run in runs for k, v in run.record.get("selectors", {}).items()},
        altered={(id_, run.condition): facts for run in runs for id_, facts in run.altered.items()},
        claims={
            (run.model, id_, run.condition, replicate): claims
            for run in runs
            for (id_, replicate), claims in run.claims.items()
        },
        replays={(run.model, id_): kept for run in runs for id_, kept in run.replays.items()},
    )
    if searching and not folder:  # as between a search's rounds, which test no such score
        return trials
    return with_graph_blind(trials, runs[-1].rubric)


def latest_search(runs: Iterable[TaskLog]) -> Search | None:
    """The budget search that last added to one model's runs."""
    searching = [run for run in runs if SEARCH in run.record]
    return _latest(searching) if searching else None


def _latest(searching: Sequence[TaskLog]) -> Search:
    records = (run.record[SEARCH] for run in searching)
    return Search.from_json(max(records, key=lambda record: record.get("serial", 0)))


def _distinct_rows(runs: Sequence[TaskLog]) -> tuple[list[dict[str, object]], list[Notice]]:
    """A row for each trial, and which logs repeat one. A scored row wins, and then the newer."""
    rows: dict[tuple[object, ...], dict[str, object]] = {}
    repeated: Counter[str] = Counter()
    for run in runs:
        for row in run.rows:
            key = tuple(row[column] for column in KEY)
            if key in rows and SEARCH not in run.record:  # a late rerun repeats the first reply
                repeated[run.path] += 1
            if key not in rows or row["status"] == "ok" or rows[key]["status"] != "ok":
                rows[key] = row
    notices = [
        Notice("duplicate_logs", f"{_name(path)} repeats {n} trials; each counts once.")
        for path, n in repeated.items()
    ]
    return [rows[key] for key in sorted(rows)], notices


def _table(rows: list[dict[str, object]]) -> pd.DataFrame:
    """The rows under every one of our columns, with other scorers' after our own scores."""
    table = pd.DataFrame(rows)
    others = sorted(set(table) - {*COLUMNS, *METRICS, *DETAILS})
    table = table.reindex(columns=[*COLUMNS, *METRICS, *others, *DETAILS])
    return table.astype(dict.fromkeys([*METRICS, *others], float))


def _with_distances(table: pd.DataFrame, embeddings: Mapping[str, Any]) -> pd.DataFrame:
    """`table`, in which a trial that stored no reference has its `d_sem` from the `full` log."""
    embedded = table[(table["status"] == "ok") & table["output"].isin(embeddings)]
    outputs = embedded.set_index(KEY)["output"].to_dict()
    unmeasured = embedded.loc[embedded["d_sem"].isna(), [*KEY, "output"]]
    for index, model, problem, name, replicate, output in unmeasured.itertuples():
        anchor = str(FULL.decoded_as(Condition.parse(name)))
        full = outputs.get((model, problem, anchor, replicate))
        if full:
            table.at[index, "d_sem"] = distance(embeddings[output], embeddings[full])
    return table


def _check_comparable(runs: Sequence[TaskLog]) -> None:
    """All logs share their settings, one model's its decoding, and a selector's its content."""
    first_of_model: dict[str, TaskLog] = {}
    first_of_selector: dict[str, TaskLog] = {}
    for run in runs:
        for name, content in run.record.get("selectors", {}).items():
            first = first_of_selector.setdefault(name, run)
            if first.record["selectors"][name] != content:
                _refuse_if_differing(first, run, [f"the content of the selector {name}"])
        _refuse_if_differing(runs[0], run, differences(runs[0].signature, run.signature))
        first = first_of_model.setdefault(run.model, run)
        _refuse_if_differing(first, run, differences(_decoded(first), _decoded(run)))


def _refuse_if_differing(one: TaskLog, other: TaskLog, differing: Sequence[str]) -> None:
    if differing:
        raise InputError(
            f"{one.path} and {other.path} cannot be compared. They differ in "
            f"{'; '.join(differing)}. Keep the logs of each setting in a folder of its own."
        )


def _decoded(run: TaskLog) -> dict[str, Any]:
    return {**run.decoding, "the checkpoint's own defaults": run.checkpoint_defaults}


def _rerun_flags(runs: Sequence[TaskLog], folder: str | None) -> tuple[str, ...]:
    flags = list(runs[-1].record["flags"])
    limits = {run.decoding.get("max_tokens", DEFAULT_MAX_TOKENS) for run in runs}
    if len(limits) == 1 and not limits <= {DEFAULT_MAX_TOKENS, LONG_REPLY}:
        flags += ["--max-tokens", str(*limits)]
    temperatures = {run.decoding.get("temperature", 0) for run in runs}
    if len(temperatures) == 1 and temperatures != {0}:
        flags += ["--temperature", str(*temperatures)]
    return (*flags, "--out", folder) if folder else tuple(flags)


def _file_notices(found: Survey) -> list[Notice]:
    corrupt = [
        Notice("corrupt_logs", f"{_name(path)} cannot be read ({why}) and is left out.")
        for path, why in found.corrupt.items()
    ]
    foreign = [
        Notice("foreign_logs", f"{_name(path)} is not of a whichfacts condition and is left out.")
        for path in found.foreign
    ]
    unfinished = defaultdict(list)
    for run in found.runs:
        if not run.complete:
            unfinished[run.model].append(run)
    return [*corrupt, *foreign, *(_partial_notice(*entry) for entry in unfinished.items())]


def _partial_notice(model: str, runs: Sequence[TaskLog]) -> Notice:
    conditions = listed(dict.fromkeys(run.condition for run in runs), 3)
    scored = sum(len(run.rows) for run in runs)
    planned = sum(len(run.planned) * run.replicates for run in runs)
    return Notice(
        "partial_logs",
        f"{model}: {count(len(runs), 'log')} did not finish ({conditions}); {scored:,} scored "
        f"trials of {planned:,} are used.",
    )


def _omissions(runs: Sequence[TaskLog]) -> tuple[tuple[Omission, ...], tuple[Omission, ...]]:
    """The conditions that had no meaning for any problem, and those that had none for some."""
    left_out: dict[str, dict[str, str]] = defaultdict(dict)
    skipped: dict[str, str] = {}
    for run in runs:
        left_out[run.condition] |= run.record["left_out"]
        skipped |= run.record.get("skipped", {})
    never = (
        Omission(Condition.parse(name), why)
        for name, why in sorted(skipped.items())
        if name not in left_out
    )
    partly = (
        Omission(Condition.parse(name), min(whys.values()), frozenset(whys))
        for name, whys in sorted(left_out.items())
        if whys
    )
    return tuple(never), tuple(partly)


def _model_facts(runs: Sequence[TaskLog]) -> ModelFacts:
    """From one model's logs, of which the newest is last."""
    run = runs[-1]
    skipped = {name: why for own in runs for name, why in own.record.get("skipped", {}).items()}
    if "family" in run.record:
        family, size = run.record["family"], run.record["size"]
    else:
        spec = load_registry().get(run.model) or resolve(run.inspect_model)
        family, size = spec.family, spec.size
    return ModelFacts(family, size, run.inspect_model, skipped, run.decoding, run.created)


def _name(path: str) -> str:
    return PurePosixPath(path).name
