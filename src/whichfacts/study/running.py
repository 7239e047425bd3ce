"""Running one model's tasks into a folder."""

import inspect
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from inspect_ai import Task, TaskSource, task_with
from inspect_ai.log import EvalLog
from inspect_ai.solver import Generate, Solver, TaskState, solver

from whichfacts.core.files import file_digest
from whichfacts.experiments.harness.build import Job, build_task, of_a_folder
from whichfacts.experiments.harness.setup import Setup
from whichfacts.experiments.harness.solvers import Paired
from whichfacts.study.folder import Folder
from whichfacts.study.logged import MODEL_NAME, SOLVER_FILES
from whichfacts.study.plan import Plan, Work, running_order
from whichfacts.study.progress import progress_bar
from whichfacts.subjects.decoding import Decoding
from whichfacts.subjects.journal import Journal
from whichfacts.subjects.judge import judging
from whichfacts.subjects.private import unroll
from whichfacts.subjects.registry import ModelSpec
from whichfacts.subjects.serving import run_tasks

TASKS_AT_ONCE = 32  # only tasks that run together can take turns at a prefix cache
_LONGEST_NAME = 100  # it goes into the log's file name
_INSTALLED = "site-packages"

_opened: ContextVar[set[str] | None] = ContextVar("whichfacts opened files", default=None)


def run_model(work: Work, plan: Plan, folder: Folder) -> None:
    """Run the jobs of one model."""
    spec, setup = work.spec, plan.setup
    skipped = dict(plan.for_model(work.decoding).skipped)
    make = task_maker(spec, setup, folder, {"skipped": skipped}, trusted=work.trusted)
    pads_batches = spec.provider == "hf"
    tasks = list(map(make, running_order(work.jobs, setup.template, pads_batches=pads_batches)))
    at_once = len(tasks) if spec.batched else 2 if pads_batches else TASKS_AT_ONCE
    run_in_folder(tasks, spec, folder, work.trials, "trials", at_once, setup.judge)


def task_maker(
    spec: ModelSpec, setup: Setup, folder: Folder, notes: Mapping[str, Any], *, trusted: bool
) -> Callable[[Job], Task]:
    """What makes a task of a job, whose log is named after its condition and holds `notes`."""
    record = {
        "family": spec.family,
        "size": spec.size,
        "scorers": setup.scorer_fingerprints,
        "seeded_by_id": setup.corpus.seeded_by_id,
        "server": Decoding.of_spec(spec).server,
        "servers": Journal(folder.journal_path).servers,
        **notes,
    }
    if setup.judge:
        record["judge_server"] = Decoding.of_spec(setup.judge).server
    solver_files = _SolverFiles(setup.solver, setup.solver_reads, folder) if setup.solver else None
    paired = Paired(str(folder.journal_path), setup.solver, trusted)

    @solver
    def trial_and_reference() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            if not solver_files:
                return await paired.solve(state, generate)
            with opened_files() as opened:
                state = await paired.solve(state, generate)
            state.store.set(SOLVER_FILES, solver_files.digests(opened))
            return state

        return solve

    return lambda job: build_task(
        job, setup, record, solver=trial_and_reference(), name=str(job.condition)[:_LONGEST_NAME]
    )


class _SolverFiles:
    """A solver's source, and the modules and files that it uses there or below the working folder.

    They shape its requests as its code does, and only watching it run tells which they are.
    """

    def __init__(self, own: Solver, read_on_loading: Iterable[str], folder: Folder) -> None:
        steps = filter(inspect.isfunction, unroll(own))
        sources = {step.__code__.co_filename for step in steps}
        self._homes = [Path.cwd(), *(Path(source).resolve().parent for source in sources)]
        self._journal = folder.journal_path.resolve()
        self._digest = cache(file_digest)
        self._at_the_start = self._of_the_user([*sources, *read_on_loading, *_module_files()])

    def digests(self, opened: set[str]) -> dict[str, str]:
        """Of those known at the start and the user's among `opened`, by their relative path."""
        paths = sorted(self._at_the_start | self._of_the_user(opened))
        return {os.path.relpath(path): self._digest(path) for path in paths}

    def _of_the_user(self, names: Iterable[str]) -> set[Path]:
        return set(filter(self._is_the_users, (Path(name).resolve() for name in names)))

    def _is_the_users(self, path: Path) -> bool:
        if path == self._journal or _INSTALLED in path.parts or not path.is_file():
            return False
        libraries = Path(os.__file__).resolve().parent, Path(__file__).resolve().parents[1]
        if any(map(path.is_relative_to, libraries)):
            return False
        homes = (home for home in self._homes if home != home.parent and path.is_relative_to(home))
        return any(not path.relative_to(home).parts[0].startswith(".") for home in homes)


def _module_files() -> list[str]:
    """Importing one of these again opens nothing. The running script is nobody's import."""
    modules = [module for name, module in dict(sys.modules).items() if not name.endswith("main__")]
    files = (vars(module).get("__file__") for module in filter(inspect.ismodule, modules))
    return [file for file in files if file and _INSTALLED not in file]


@contextmanager
def opened_files() -> Iterator[set[str]]:
    """Gives a set that collects the absolute paths of the files that the block reads."""
    _watch_opened_files()
    opened: set[str] = set()
    token = _opened.set(opened)
    try:
        yield opened
    finally:
        _opened.reset(token)


@cache  # a hook cannot be removed, so there is only ever one
def _watch_opened_files() -> None:
    def note(event: str, args: tuple[Any, ...]) -> None:
        if event != "open" or (opened := _opened.get()) is None:
            return
        path, _, flags = args
        if not isinstance(path, str | os.PathLike) or flags & (os.O_WRONLY | os.O_RDWR):
            return
        file = Path(os.fsdecode(path)).absolute()  # Inspect loads a solver in its own folder
        if file.parent.name == "__pycache__":  # an import reads that in place of the source
            file = file.parents[1] / f"{file.name.partition('.')[0]}.py"
        opened.add(str(file))

    sys.addaudithook(note)


def run_in_folder(
    tasks: list[Task],
    spec: ModelSpec,
    folder: Folder,
    total: int,
    unit: str,
    at_once: int = 1,
    judge: ModelSpec | None = None,
) -> list[EvalLog]:
    """Run `tasks` under a bar of `total` samples, which the user knows as `unit`."""
    with progress_bar(spec.name, total, unit) as advance:

        async def finished(state: TaskState) -> None:
            advance()

        tasks = [of_a_folder(folder.location, task_with(t, cleanup=finished)) for t in tasks]
        return run_logged(tasks, spec, folder, at_once, judge)


def run_logged(
    tasks: list[Task] | TaskSource,
    spec: ModelSpec,
    folder: Folder,
    at_once: int,
    judge: ModelSpec | None,
) -> list[EvalLog]:
    """Run `tasks`, `at_once` at a time, into logs that name the model as the user does."""
    metadata = {MODEL_NAME: spec.name}
    with judging(judge) as roles:
        return run_tasks(
            tasks, spec, folder.location, max_tasks=at_once, metadata=metadata, model_roles=roles
        )
