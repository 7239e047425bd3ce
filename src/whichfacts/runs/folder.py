"""A run's folder: its lock, its journal and its logs, and how a run goes on from them."""

import socket
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import fsspec
from filelock import FileLock, Timeout

from whichfacts.core.conditions import Condition
from whichfacts.core.errors import InputError
from whichfacts.core.files import (
    SUPERSEDED,
    check_outputs,
    file_digest,
    is_remote,
    read_bytes,
    write_atomic,
)
from whichfacts.core.hashing import digest
from whichfacts.core.trials import differences
from whichfacts.experiments.task import Job
from whichfacts.models.client import cache_folder
from whichfacts.models.journal import Journal
from whichfacts.models.registry import ModelSpec
from whichfacts.models.requests import Decoding, Reply, identity_of
from whichfacts.runs.log_file import SEARCH, TaskLog
from whichfacts.runs.plan import Plan, Work, distinct_requests
from whichfacts.runs.read_logs import CHECKS, Survey, list_logs, survey
from whichfacts.selectors.select import fingerprints

LEASE_SECONDS = 120
"""How long a lock in an object store outlives the last sign of its run."""
_RENEWAL_SECONDS = 20


@dataclass(frozen=True)
class Folder:
    """A local path or a URL. Subfolders are not part of the study."""

    location: str

    def holding(self, names: Iterable[str]) -> list[str]:
        """The paths of those of `names` that are here."""
        filesystem, root = fsspec.url_to_fs(self.location)
        return [f"{self.location}/{name}" for name in names if filesystem.exists(f"{root}/{name}")]

    def refuse_if_holding(self, name: str, what: str) -> None:
        """Keep a study and an explanation apart, since each writes a `report.html`."""
        if self.holding([name]):
            raise InputError(f"{self.location} holds {what}. Choose another --out.")

    def check_outputs(self, names: Iterable[str], inputs: Iterable[str]) -> None:
        """Refuse a folder in which `names`, the journals or the lock would harm a user's file."""
        journal = self.journal_path
        beside = "replies.likelihood.jsonl", "replies.batches.jsonl", ".lock"
        local = journal, *map(journal.with_name, beside)
        check_outputs([*(f"{self.location}/{name}" for name in names), *local], inputs)

    def afresh(self) -> "Folder":
        """This folder if it holds no replies, or else a new one below it."""
        filesystem, root = fsspec.url_to_fs(self.location)
        logged = filesystem.exists(root) and list_logs(self.location, depth=1)
        if not logged and not self.journal_path.exists():
            return self
        number = 1
        while filesystem.exists(f"{root}/{CHECKS}/afresh-{number}"):
            number += 1
        return Folder(f"{self.location.rstrip('/')}/{CHECKS}/afresh-{number}").afresh()

    def copy_from(self, other: "Folder", names: Iterable[str]) -> None:
        """Take over the files of `other` that have these names."""
        for path in other.holding(names):
            write_atomic(f"{self.location}/{PurePosixPath(path).name}", read_bytes(path))

    @property
    def journal_path(self) -> Path:
        """Beside the logs, or in the user's cache for an object store, which cannot append."""
        if is_remote(self.location):
            return cache_folder() / digest(self.location.rstrip("/")) / "replies.jsonl"
        return Path(self.location).absolute() / "replies.jsonl"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other studies out. The system releases the lock however this process ends."""
        try:
            self.journal_path.parent.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            raise InputError(f"{self.location} is not a folder. Choose another --out.") from None
        lock = FileLock(self.journal_path.with_name(".lock"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise self._taken() from None
        try:
            with self._leased() if is_remote(self.location) else nullcontext():
                yield
        finally:
            lock.release()

    @contextmanager
    def _leased(self) -> Iterator[None]:
        """Keep other machines out of an object store, which has no locks.

        Each machine writes an object of its own, and then looks for others. Of two that start
        together, at least one sees the other. Only the store's clock is read, so theirs may differ.
        """
        filesystem, root = fsspec.url_to_fs(self.location)
        leases = f"{root.rstrip('/')}/.locks"
        own = f"{leases}/{self._machine()}"
        ended = threading.Event()

        def renew() -> None:
            while not ended.wait(_RENEWAL_SECONDS):
                with suppress(Exception):  # whatever the network does, the next try may get through
                    filesystem.pipe_file(own, b"")

        filesystem.pipe_file(own, b"")
        renewing = threading.Thread(target=renew, daemon=True)
        renewing.start()
        try:
            filesystem.invalidate_cache()
            now = filesystem.modified(own)
            for other in set(filesystem.find(leases)) - {own}:
                with suppress(FileNotFoundError):  # it has just finished
                    if (now - filesystem.modified(other)).total_seconds() < LEASE_SECONDS:
                        raise self._taken(f" If it was killed, wait {LEASE_SECONDS} seconds.")
            yield
        finally:
            ended.set()
            renewing.join()
            with suppress(OSError):  # it lapses anyway
                filesystem.rm_file(own)

    def _machine(self) -> str:
        """The same for all runs that share the local lock, whose holder knows the rest are over."""
        token = self.journal_path.with_name("machine")
        if not token.exists():
            write_atomic(token, uuid.uuid4().hex)
        return digest(socket.gethostname(), token.read_text(encoding="ascii"))

    def _taken(self, more: str = "") -> InputError:
        return InputError(
            f"Another study is running in {self.location}. Wait for it, or give this one a "
            f"folder of its own with --out; `whichfacts report` merges folders.{more}"
        )

    def survey(self, known: Iterable[TaskLog] = ()) -> Survey:
        """The logs that are here. Those that are `known` are not read again."""
        filesystem, root = fsspec.url_to_fs(self.location)
        paths = list_logs(self.location, depth=1) if filesystem.exists(root) else []
        here = {PurePosixPath(path).name: path for path in paths}
        kept = []
        for log in known:
            if path := here.pop(PurePosixPath(log.path).name, None):
                kept.append(replace(log, path=path))
        found = survey(here.values())
        found.runs = sorted([*kept, *found.runs], key=lambda log: log.path)
        return found

    def set_aside(self, paths: Iterable[str]) -> None:
        """Move files out of the results. Nothing is deleted."""
        filesystem, root = fsspec.url_to_fs(self.location)
        for path in paths:
            filesystem.makedirs(f"{root}/{SUPERSEDED}", exist_ok=True)
            name, copies = PurePosixPath(path), 1
            target = f"{root}/{SUPERSEDED}/{name.name}"
            while filesystem.exists(target):
                copies += 1
                target = f"{root}/{SUPERSEDED}/{name.stem}-{copies}{name.suffix}"
            filesystem.mv(path, target)


@dataclass(frozen=True)
class Resumption:
    """What is left of a study, and what must be put in order first.

    Attributes:
        replaced: The logs to set aside, with why.
        displaced: Those of them that hold sound results of other settings which this study does
            not make again, with how the settings differ.
        corrections: Journal entries to restore from the logs, or (None) to forget.
        servers: What the journal's `servers` lack.
        reused: The keys of the replies in the logs that stay, for the models asked for.
    """

    work: tuple[Work, ...]
    replaced: dict[str, str]
    displaced: dict[str, str]
    corrections: dict[str, list[str] | None]
    servers: dict[str, str]
    reused: frozenset[str]


def resume(
    plan: Plan, specs: Sequence[ModelSpec], found: Survey, journal: Journal, *, retry_failed: bool
) -> Resumption:
    """What is left of `plan`. A log that is stale or will be redone is replaced."""
    servers = _unrecorded_servers([*specs, *filter(None, [plan.setup.judge])], found, journal)
    journal.servers |= servers  # in memory, so that a dry run finds the same keys
    edited = _edited_solver_file(found.runs) if plan.setup.solver else ""
    logged = {key: r for run in found.runs for key, r in run.replies.items() if not r.error}
    decodings = {spec.name: Decoding.of_spec(spec).within(journal) for spec in specs}

    damaged = (path for path in found.corrupt if path.endswith(".eval"))  # others may be the user's
    replaced, displaced = dict.fromkeys(damaged, "damaged"), {}
    for run in found.runs:
        if not run.rows:
            replaced[run.path] = "unfinished"
        elif changed := next(_changes(run, plan, decodings), edited):
            replaced[run.path] = f"made with another {changed.partition(':')[0]} setting"
            if run.model not in decodings or not _is_made_again(run, plan):
                displaced[run.path] = changed
        elif run.checkpoint_defaults and run.model in decodings:
            replaced[run.path] = "decoded with the checkpoint's own defaults"
            if not _is_made_again(run, plan):
                displaced[run.path] = replaced[run.path]
        elif _is_stale(run, plan):
            replaced[run.path] = "made with prompts that have changed since"

    work, retried = [], set()
    for spec in specs:
        decoding = decodings[spec.name]
        stored = decoding.usable(journal)
        replies = logged | {key: Reply.from_entry(entry) for key, entry in stored.items()}
        own = [run for run in found.runs if run.model == spec.name and run.path not in replaced]
        planned = plan.for_model(decoding).jobs
        rests = (_rest_of(job, plan, own, replaced, retry_failed) for job in planned)
        jobs = tuple(job for job in rests if job.trials)
        requests = distinct_requests(jobs, plan.setup.template, plan.setup.temperature)
        wanted = {decoding.key(*request): request for request in requests}
        if retry_failed:
            redone = [key for run in own if run.path in replaced for key in run.replies]
            retried |= {k for k in (*wanted, *redone) if k in replies and not replies[k].ok}
        # Under a user's solver, a prompt does not tell which of the journal's calls it leads to.
        solved = {key for run in own if not run.failed for key in run.asked}
        known = solved if "solver" in plan.setup.signature else replies
        unsent = (r for key, r in wanted.items() if key not in known or key in retried)
        trusted = any(row["status"] == "ok" for run in own for row in run.rows)
        work.append(Work(spec, decoding, jobs, tuple(unsent), trusted))

    for run in (run for run in found.runs if "scorer" in replaced.get(run.path, "")):
        if unnamed := run.record.get("scorers", {}).keys() - plan.setup.scorers.keys():
            displaced.setdefault(run.path, f"scorer: {min(unnamed)} is no longer named")

    lost = {key: reply.entry for key, reply in logged.items() if key not in journal.entries}
    kept = (run for run in found.runs if run.model in decodings and run.path not in replaced)
    reused = frozenset(key for run in kept for key in run.replies)
    corrections = lost | dict.fromkeys(retried)
    return Resumption(tuple(work), replaced, displaced, corrections, servers, reused)


def _unrecorded_servers(
    specs: Sequence[ModelSpec], found: Survey, journal: Journal
) -> dict[str, str]:
    """Whose the replies are, where the journal does not say: by the logs, or else today's."""
    servers: dict[str, str] = {}
    for run in found.runs:
        servers |= run.record.get("servers", {})
        if run.server and run.decoding:
            servers.setdefault(identity_of(run.decoding), run.server)
    for decoding in map(Decoding.of_spec, specs):
        servers.setdefault(decoding.identity, decoding.server)
    return {model: server for model, server in servers.items() if model not in journal.servers}


def _edited_solver_file(runs: Sequence[TaskLog]) -> str:
    """It outdates every log, since a solver may read a file once and remember it."""
    for path, content in sorted({pair for run in runs for pair in run.solver_files.items()}):
        if file_digest(path) != content:
            return f"solver: {path} has been edited"
    return ""


def _changes(run: TaskLog, plan: Plan, decodings: Mapping[str, Decoding]) -> Iterator[str]:
    """How the settings of `run` differ from those in force."""
    yield from differences(run.signature, plan.setup.signature)
    if run.model in decodings:
        if run.decoding.get("server") != decodings[run.model].settings.get("server"):
            yield f"server: {run.model} has another base URL, or other server arguments"
        yield from differences(run.decoding, decodings[run.model].settings)
    if plan.setup.judge:
        server = Decoding.of_spec(plan.setup.judge).server
        if run.record.get("judge_server", server) != server:
            yield "server: the judge has another base URL, or other server arguments"
    for name, code in plan.setup.scorer_fingerprints.items():
        if run.record.get("scorers", {}).get(name, code) != code:
            yield f"scorer: {name} has been edited"


def _is_made_again(run: TaskLog, plan: Plan) -> bool:
    """Whether `plan` has every trial of `run` whose problem is still in the data."""
    job = next((job for job in plan.jobs if str(job.condition) == run.condition), None)
    if job is None or job.epochs < run.replicates:
        return False
    remaining = run.problems.keys() & plan.setup.problems.keys()
    return remaining <= {*job.left_out, *(trial.problem.id for trial in job.trials)}


def _is_stale(run: TaskLog, plan: Plan) -> bool:
    """Whether a trial's prompt is not the one that would be sent now, as after a plugin's edit.

    So is a log of a selector whose file has changed: one name must stand for one selector.
    """
    setup, condition = plan.setup, Condition.parse(run.condition)
    try:
        if run.record.get("selectors", {}) != fingerprints(condition.selectors):
            return True
        trials, _ = setup.trials(condition, [setup.problems[id_] for id_ in run.problems])
    except InputError:  # its plugin or file is not here, so there is nothing to compare it with
        return False
    job = Job("", condition, trials, {}, run.replicates)
    requests = distinct_requests([job], setup.template, run.temperature)
    return not run.asked <= {digest(run.decoding, *request) for request in requests}


def _rest_of(
    job: Job, plan: Plan, runs: Sequence[TaskLog], replaced: dict[str, str], retry_failed: bool
) -> Job:
    """`job` without the problems that a sound log covers. Logs that it redoes go in `replaced`."""
    wanted = {trial.problem.id for trial in job.trials}
    covered: set[str] = set()
    for run in (run for run in runs if run.condition == str(job.condition)):
        failed = run.failed or (retry_failed and not all(r.ok for r in run.replies.values()))
        scored = plan.setup.scorers.keys() <= run.record.get("scorers", {}).keys()
        scored = scored and not run.lacks_claims
        # A search sees for itself to the reruns that it lacks.
        replicated = run.replicates >= job.epochs or SEARCH in run.record
        if run.complete and scored and not failed and replicated:
            covered |= run.planned
        elif run.planned <= wanted:
            replaced[run.path] = "unfinished" if scored else "made without a scorer"
    return replace(job, trials=[trial for trial in job.trials if trial.problem.id not in covered])
