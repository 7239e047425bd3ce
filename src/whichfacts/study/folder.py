"""A study's folder: its lock, its journal of replies, and the logs that are already there."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

import fsspec
from filelock import FileLock, Timeout

from whichfacts.core.errors import InputError
from whichfacts.core.files import is_remote
from whichfacts.core.hashing import digest
from whichfacts.core.signature import differences
from whichfacts.experiments.harness.build import Job
from whichfacts.study.logged import Run
from whichfacts.study.logs import SUPERSEDED, Survey, list_logs, survey
from whichfacts.study.plan import Plan, Work, distinct_requests
from whichfacts.subjects.asking import cache_folder
from whichfacts.subjects.decoding import Decoding
from whichfacts.subjects.journal import Journal
from whichfacts.subjects.registry import ModelSpec
from whichfacts.subjects.replies import Reply


@dataclass(frozen=True)
class Resumption:
    """How a study goes on from what its folder holds. Working this out changes nothing.

    Attributes:
        replaced: The logs to set aside, with why.
        corrections: Journal entries to restore from the logs, or (None) to forget.
    """

    work: tuple[Work, ...]
    replaced: dict[str, str]
    corrections: dict[str, list[str] | None]


@dataclass(frozen=True)
class Folder:
    """A local path or a URL. Subfolders are not part of the study."""

    location: str

    @classmethod
    def default(cls, *names: str) -> Self:
        """The folder below `logs/` with these names, made safe for a path."""
        return cls("/".join(["logs", *(re.sub(r"[^\w.-]+", "-", name) for name in names)]))

    def refuse_if_holding(self, name: str, what: str) -> None:
        """Keep a study and an explanation apart, since each writes a `report.html`."""
        filesystem, root = fsspec.url_to_fs(self.location)
        if filesystem.exists(f"{root}/{name}"):
            raise InputError(f"{self.location} holds {what}. Choose another --out.")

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
            raise InputError(
                f"Another study is running in {self.location}. Wait for it, or give this one a "
                "folder of its own with --out; `whichfacts report` merges folders."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def survey(self) -> Survey:
        """The logs that are here."""
        filesystem, root = fsspec.url_to_fs(self.location)
        return survey(list_logs(self.location, depth=1) if filesystem.exists(root) else ())

    def resumption(
        self, plan: Plan, specs: Sequence[ModelSpec], *, retry_failed: bool = False
    ) -> Resumption:
        """What is left of `plan`. A log that is stale or will be redone is replaced."""
        found = self.survey()
        journal = Journal(self.journal_path).entries
        logged = {k: r for run in found.runs for k, r in run.replies.items() if not r.error}
        replies = logged | {key: Reply(*entry) for key, entry in journal.items()}
        decodings = {spec.name: Decoding.of_spec(spec) for spec in specs}

        replaced = dict.fromkeys(found.corrupt, "damaged")
        for run in found.runs:
            changed = differences(run.signature, plan.setup.signature)
            if run.model in decodings:
                changed += differences(run.decoding, decodings[run.model].settings)
            if not run.rows:
                replaced[run.path] = "unfinished"
            elif changed:
                replaced[run.path] = f"made with another {changed[0].partition(':')[0]} setting"

        work, retried = [], set()
        for spec in specs:
            decoding = decodings[spec.name]
            own = [run for run in found.runs if run.model == spec.name and run.path not in replaced]
            rests = (_rest_of(job, own, replaced, retry_failed) for job in plan.jobs)
            jobs = tuple(job for job in rests if job.trials)
            wanted = {decoding.key(*r): r for r in distinct_requests(jobs, plan.setup.template)}
            if retry_failed:
                retried |= {key for key in wanted if key in replies and not replies[key].ok}
            unsent = (r for key, r in wanted.items() if key not in replies or key in retried)
            work.append(Work(spec, decoding, jobs, tuple(unsent)))

        lost = {
            key: [reply.text, reply.stop] for key, reply in logged.items() if key not in journal
        }
        return Resumption(tuple(work), replaced, lost | dict.fromkeys(retried))

    def prepare(self, resumption: Resumption) -> None:
        """Mend the journal, then set the replaced logs aside. Nothing is deleted."""
        journal = Journal(self.journal_path)
        for key, entry in resumption.corrections.items():
            journal.put(key, entry)
        filesystem, root = fsspec.url_to_fs(self.location)
        for path, why in resumption.replaced.items():
            # eval_set opens every log below the folder, and stops at one that it cannot read.
            name = PurePosixPath(path).name + (".damaged" if why == "damaged" else "")
            filesystem.makedirs(f"{root}/{SUPERSEDED}", exist_ok=True)
            filesystem.mv(path, f"{root}/{SUPERSEDED}/{name}")


def _rest_of(job: Job, runs: Sequence[Run], replaced: dict[str, str], retry_failed: bool) -> Job:
    """`job` without the problems that a sound log covers. Logs that it redoes go in `replaced`."""
    wanted = {trial.problem.id for trial in job.trials}
    covered: set[str] = set()
    for run in (run for run in runs if run.condition == str(job.condition)):
        failed = any(r.error or (retry_failed and not r.ok) for r in run.replies.values())
        if run.complete and not failed and run.replicates >= job.epochs:
            covered |= run.planned
        elif run.planned <= wanted:
            replaced[run.path] = "unfinished"
    return replace(job, trials=[trial for trial in job.trials if trial.problem.id not in covered])
