"""What `study`, `budget` and `explain` share: their options, and the runner of their tasks."""

import dataclasses
import inspect
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import MISSING, dataclass
from functools import cache, cached_property
from pathlib import Path, PurePath
from typing import Any, ClassVar

from inspect_ai import Task, TaskSource, task_with
from inspect_ai.log import EvalLog
from inspect_ai.solver import Generate, Solver, TaskState, solver

from whichfacts.analysis.model_runs import LimitOptions, ReportOptions
from whichfacts.analysis.study import Analysis
from whichfacts.core.domain import LONG_REPLY
from whichfacts.core.encoders import Encoder
from whichfacts.core.errors import InputError, tell, whole_number
from whichfacts.core.facts import Problem
from whichfacts.core.files import BUDGET_FILE, SUPERSEDED, file_digest, read_bytes, safe_name
from whichfacts.core.options import option, switch
from whichfacts.core.trials import Notice, Trials
from whichfacts.experiments.extensions import load_scorers, load_solver
from whichfacts.experiments.solvers import answering
from whichfacts.experiments.task import (
    Job,
    Setup,
    SetupOptions,
    build_task,
    of_a_folder,
)
from whichfacts.metrics.catalogue import SCORER
from whichfacts.models.inspect_internals import init_dotenv, registry_unqualified_name, unroll
from whichfacts.models.journal import Journal, Tally, counting, tally
from whichfacts.models.judge import judging
from whichfacts.models.registry import ModelSpec, resolve
from whichfacts.models.requests import Decoding, why_unscored
from whichfacts.models.serving import CONNECTIONS, Spent, Stopped, check_model, run_tasks
from whichfacts.models.spending import at_most
from whichfacts.rating.filled import read_ratings
from whichfacts.report.explanations import EXPLANATIONS
from whichfacts.report.result import Result
from whichfacts.runs.folder import Folder, Resumption, resume
from whichfacts.runs.log_file import MODEL_NAME, SOLVER_FILES, TaskLog
from whichfacts.runs.plan import Plan
from whichfacts.runs.progress import progress_bar, status_line
from whichfacts.runs.read_logs import Survey, combine
from whichfacts.runs.report import RESULT_FILES, write_results
from whichfacts.runs.ship import write_budget

TASKS_AT_ONCE = 32
_LONGEST_NAME = 100  # of a task; it goes into the log's file name
_INSTALLED = "site-packages"

_opened: ContextVar[set[str] | None] = ContextVar("whichfacts opened files", default=None)


@dataclass(frozen=True, kw_only=True)
class ProblemOptions(SetupOptions):
    """Which problems a command takes, and how they are put to a model."""

    limit: int | None = option("N", "use only the first N problems")


@dataclass(frozen=True, kw_only=True)
class RequestOptions:
    """What overrides a model's own settings."""

    HEADING: ClassVar = "requests"

    max_tokens: int | None = option(
        "N", f"the limit on a reply (default: the registry's, the folder's, or {LONG_REPLY})"
    )
    max_connections: int | None = option(
        "N", f"requests in flight (default: the registry's, or {CONNECTIONS})"
    )
    timeout: int | None = option("N", "seconds after which a request is sent again")


@dataclass(frozen=True, kw_only=True)
class RunOptions(ProblemOptions, RequestOptions):
    """What every command that asks a model takes."""

    model: str | Sequence[str] = option(
        "MODEL", "a registry name or an Inspect model", MISSING, flags="--model -m", action="append"
    )
    out: str | Path | None = option("DIR", "a folder or s3:// URL (default: under logs/)")
    judge: str | None = option("MODEL", "a model that says what is correct, and what is the same")
    max_cost: float | None = option(
        "USD", "stop before this run spends more, and report what it has"
    )
    dry_run: bool = switch("count requests, tokens and cost; send nothing")

    def specs(self) -> list[ModelSpec]:
        """The settings of each model."""
        overrides = self.max_tokens, self.max_connections, self.timeout
        return [model_spec(name, *overrides) for name in dict.fromkeys(as_list(self.model))]

    def folder(self, *names: str) -> Folder:
        """`out`, or else the folder below `logs/` with these names, made safe for a path."""
        return Folder(str(self.out or "/".join(["logs", *map(safe_name, names)])))


@dataclass(frozen=True, kw_only=True)
class TrialOptions(RunOptions, LimitOptions):
    """What a study and a search both take."""

    solver: str | Solver | list[Solver] | None = option(
        "SPEC", "an Inspect solver: a name, FILE.py or FILE.py@name"
    )
    retry_failed: bool = switch("ask again where a reply was empty or blocked")
    replace: bool = switch("let new settings displace the folder's results")


@dataclass
class Runner:
    """One command's models and setup, at work in its folder.

    Attributes:
        spent: Set once `--max-cost` has stopped the work.
    """

    options: RunOptions
    specs: Sequence[ModelSpec]
    setup: Setup
    folder: Folder
    spent: Spent | None = None

    @contextmanager
    def entered(self, *, afresh: bool = False) -> Iterator[None]:
        """Have the folder to ourselves, and hold the models and the judge to `--max-cost`.

        Args:
            afresh: Work in a folder without replies, and copy its report up at the end.
        """
        named, judges = self.folder, filter(None, [self.setup.judge])
        with at_most(self.options.max_cost, [*self.specs, *judges]) as allowance:
            if self.options.dry_run:
                self.folder = named.afresh() if afresh else named
                yield
                return
            with named.locked(), _counted(), status_line():
                self.folder = named.afresh() if afresh else named
                location = self.folder.location
                if self.folder == named:
                    yield
                else:
                    tell(f"asking afresh, in {location}; the stored replies stay as they are")
                    with self.folder.locked():
                        yield
                    named.copy_from(self.folder, RESULT_FILES)
                    for path in self.folder.holding([BUDGET_FILE]):
                        write_budget(named.location, BUDGET_FILE, read_bytes(path))
                if afresh and allowance and allowance.exhausted:
                    tell(f"--check always starts anew. Go on without it: --out {location}")

    @cached_property
    def found(self) -> Survey:
        """The logs that the folder had when it was entered."""
        return self.folder.survey()

    @cached_property
    def journal(self) -> Journal:
        """The replies that it had then."""
        return Journal(self.folder.journal_path)

    def check_outputs(self) -> None:
        """Refuse a folder in which a report on trials would overwrite something else."""
        self.folder.refuse_if_holding(EXPLANATIONS, "explanations")
        self.folder.check_outputs([*RESULT_FILES, BUDGET_FILE], self.setup.flags)

    def check_ready(self, pending: Sequence[ModelSpec], *, encodes: bool = True) -> None:
        """Fail here, not after the first paid request, if the models with work cannot do it."""
        if not pending:
            return
        for spec in filter(None, [*pending, self.setup.judge]):
            check_model(spec)
        if encodes and self.setup.encoder:
            Encoder(self.setup.encoder).encode([])

    def resume(self, plan: Plan, options: TrialOptions) -> Resumption:
        """What is left of `plan`. It refuses to push sound results out of the folder unasked."""
        self.specs = [with_reply_limit(spec, self.setup, self.found.runs) for spec in self.specs]
        left = resume(plan, self.specs, self.found, self.journal, retry_failed=options.retry_failed)
        if left.displaced and not options.replace:
            message = (
                f"{self.folder.location} holds {len(left.displaced)} logs of another setting "
                f"({min(left.displaced.values())}) that this command does not make again, so they "
                "would leave its results. Correct the setting, choose another --out, or add "
                "--replace."
            )
            if not options.dry_run:
                raise InputError(message)
            tell(message)
        return left

    def put_in_order(self, resumption: Resumption) -> None:
        """Mend the journal, and set replaced logs aside."""
        tally().used |= resumption.reused
        for model, server in resumption.servers.items():
            self.journal.put_server(model, server)
        for key, entry in resumption.corrections.items():
            self.journal.put(key, entry)
        self.folder.set_aside(resumption.replaced)
        for why, count in Counter(resumption.replaced.values()).items():
            moved = f"moved {count} logs ({why}) to {self.folder.location}/{SUPERSEDED}"
            if why.endswith("setting"):
                moved += "; the earlier settings bring them back, with no request"
            tell(moved)

    def task_maker(
        self,
        spec: ModelSpec,
        notes: Mapping[str, Any],
        *,
        trusted: bool,
        may_overflow: bool = False,
    ) -> Callable[[Job], Task]:
        """What makes a task of a job, whose log is named after its condition and holds `notes`.

        The keywords are those of `answering`.
        """
        setup, folder = self.setup, self.folder
        record = {
            "family": spec.family,
            "size": spec.size,
            "scorers": setup.scorer_fingerprints,
            "server": Decoding.of_spec(spec).server,
            "servers": Journal(folder.journal_path).servers,
            **notes,
        }
        if setup.judge:
            record["judge_server"] = Decoding.of_spec(setup.judge).server
        solver_files = (
            _SolverFiles(setup.solver, setup.solver_reads, folder) if setup.solver else None
        )
        journal = str(folder.journal_path)
        answer = answering(
            journal,
            temperature=setup.temperature,
            own=setup.solver,
            in_study=True,
            trusted=trusted,
            may_overflow=may_overflow,
        )

        @solver
        def trial_and_reference() -> Solver:
            async def solve(state: TaskState, generate: Generate) -> TaskState:
                if not solver_files:
                    return await answer(state, generate)
                with opened_files() as opened:
                    state = await answer(state, generate)
                state.store.set(SOLVER_FILES, solver_files.digests(opened))
                return state

            return solve

        return lambda job: build_task(
            job,
            setup,
            record,
            solver=trial_and_reference(),
            name=str(job.condition)[:_LONGEST_NAME],
        )

    def run(self, tasks: list[Task] | TaskSource, spec: ModelSpec, at_once: int) -> list[EvalLog]:
        """Run `tasks`, `at_once` at a time, into logs that name the model as the user does."""
        with judging(self.setup.judge) as roles:
            settings = {"max_tasks": at_once, "metadata": {MODEL_NAME: spec.name}}
            return run_tasks(tasks, spec, self.folder.location, model_roles=roles, **settings)

    def run_with_bar(
        self,
        tasks: list[Task],
        spec: ModelSpec,
        total: int,
        unit: str,
        at_once: int = 1,
        first: int = 0,
    ) -> list[EvalLog]:
        """`run` under a bar of `total` samples, which the user knows as `unit`.

        Args:
            first: How many of `tasks` finish before the others start.
        """
        with progress_bar(spec.name, total, unit) as advance:

            async def finished(state: TaskState) -> None:
                advance()

            counted = [task_with(task, cleanup=finished) for task in tasks]
            tasks = [of_a_folder(self.folder.location, task) for task in counted]
            if not 0 < first < len(tasks):
                return self.run(tasks, spec, at_once)
            later = [tasks[first:]]

            async def the_rest() -> list[Task] | None:
                return later.pop() if later else None

            logs = self.run(
                TaskSource.from_tasks(tasks[:first], next_tasks=the_rest), spec, at_once
            )
            if len(logs) < len(tasks):
                raise KeyboardInterrupt
            return logs

    @contextmanager
    def until_spent(self) -> Iterator[None]:
        """Leave the block when the money runs out, so that what was obtained can be reported."""
        try:
            yield
        except Spent as spent:
            self.spent = spent

    def report(self, options: ReportOptions, read: Iterable[TaskLog] = ()) -> Result:
        """Report on all that the folder holds. `read` are new logs that need no second reading."""
        found, out = self.folder.survey([*self.found.runs, *read]), self.folder.location
        if self.spent and not any(log.rows for log in found.runs):
            raise self.spent
        trials = combine(found, out)
        if self.spent:
            tell(str(self.spent))
            stop = Notice(
                "max_cost", "The run stopped at its --max-cost; the same command goes on."
            )
            trials = dataclasses.replace(trials, notices=(stop, *trials.notices))
        out = out.rstrip("/")
        return write_results(Analysis(trials, options), out, read_ratings(out))

    def check_scored(self, trials: Trials) -> None:
        """Fail for a model that gave nothing to score, unless the money ran out first."""
        for spec in self.specs:
            rows = trials.table[trials.table["model"] == spec.name]
            if not self.spent and not (rows["status"] == "ok").any():
                commonest = rows.value_counts(["status", "truncated", "error"]).index[0]
                cause = f"none of its replies can be scored, as {why_unscored(*commonest)}"
                raise Stopped(spec, cause, self.folder.location)


def with_reply_limit(spec: ModelSpec, setup: Setup, logs: Sequence[TaskLog] = ()) -> ModelSpec:
    """A model with no limit of its own keeps that of its `logs`, or else gets the domain's."""
    if "max_tokens" in spec.config or "max_tokens" in resolve(spec.model).config:
        return spec
    earlier = (
        log.decoding["max_tokens"] for log in logs if log.model == spec.name and log.decoding
    )
    return spec.configured(max_tokens=next(earlier, setup.corpus.domain.max_tokens))


def model_spec(
    name: str, max_tokens: object = None, max_connections: object = None, timeout: object = None
) -> ModelSpec:
    """The settings of a model, with those that the user overrides."""
    if not isinstance(name, str):
        raise InputError(f"model must be a registry name or PROVIDER/NAME; got {name!r}.")
    init_dotenv()
    return resolve(name).configured(
        max_tokens=_number("--max-tokens", max_tokens),
        max_connections=_number("--max-connections", max_connections),
        attempt_timeout=_number("--timeout", timeout),
    )


def load_setup(options: ProblemOptions) -> tuple[Setup, Sequence[Problem]]:
    """The setup, and its problems within the limit. Notes on the loading go to standard error."""
    limit = _number("--limit", options.limit)
    if options.cache is not True:
        raise InputError("`cache` is for tasks. To ask again for every reply, choose a new `out`.")
    setup = Setup.of(options)
    tell(*(f"note: {note}" for note in setup.corpus.notes))
    return setup, setup.corpus.problems[:limit]


def extended(setup: Setup, judge: str | None, solver: Any = None, scorer: Any = ()) -> Setup:
    """`setup` with the user's judge, solver and scorers, and the flags that named them."""
    given = [("--solver", solver), *(("--scorer", s) for s in as_list(scorer)), ("--judge", judge)]
    flags = [word for flag, spec in given if isinstance(spec, str) for word in (flag, spec)]
    scorers = load_scorers(as_list(scorer))
    if SCORER in scorers and not judge:
        raise InputError(f"The scorer {SCORER} needs a model to rate with. Add --judge MODEL.")
    own, opened = None, set[str]()
    if solver:
        with opened_files() as opened:
            own = load_solver(solver)
    return dataclasses.replace(
        setup,
        judge=model_spec(judge) if judge else None,
        solver=own,
        solver_reads=frozenset(opened),
        scorers=scorers,
        flags=(*setup.flags, *flags),
    )


def folder_name(options: RunOptions, setup: Setup) -> str:
    """After the data. Each solver has a folder of its own, as they are never pooled."""
    name = PurePath(options.data).stem
    if "solver" in setup.signature:
        return f"{name}-{registry_unqualified_name(setup.solver)}"
    return name


def as_list(given: Any) -> list[Any]:
    """The values of a flag that can be repeated, from one value or several."""
    return list(given) if isinstance(given, list | tuple | set) else [given]


def _number(flag: str, value: object) -> int | None:
    return None if value is None else whole_number(flag, value)


@contextmanager
def _counted() -> Iterator[None]:
    """End by saying how much of the results was asked for now, and how much was stored."""
    token = counting.set(Tally())
    try:
        yield
        tell(str(tally()))
    finally:
        counting.reset(token)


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
