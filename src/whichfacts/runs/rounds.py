"""Running a search: rounds of tasks in one eval, each planned from the logs of those before."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence

import anyio
from inspect_ai import Task, TaskSource
from inspect_ai.log import EvalLog, read_eval_log, write_eval_log

from whichfacts.core.conditions import FULL, Condition
from whichfacts.core.search_plan import Search
from whichfacts.experiments.task import Job, Setup, of_a_folder
from whichfacts.models.journal import RECORD
from whichfacts.models.registry import ModelSpec
from whichfacts.runs.folder import Folder
from whichfacts.runs.log_file import ANSWERS_PRUNED, SEARCH, TaskLog, read_task_log
from whichfacts.runs.read_logs import latest_search
from whichfacts.runs.runner import TASKS_AT_ONCE, run_logged, task_maker

NextRound = Callable[[Sequence[TaskLog]], Mapping[Condition, int]]
"""From the runs so far to how many problems of the order each condition should be run on."""

SMALLEST_ROUND = 8
ROUNDS_AT_ONCE = 4
"""The later ones keep the server busy while an earlier one is scored and the next is planned."""


def job_of(condition: Condition, ids: Sequence[str], setup: Setup, search: Search) -> Job:
    """A condition of a search on some of its problems. Only the full context is ever rerun."""
    trials, left_out = setup.trials(condition, [setup.problems[id_] for id_ in ids])
    replicates = search.replicates if condition == FULL else 1
    return Job(
        "topk" if condition.selection else "baseline", condition, trials, left_out, replicates
    )


def round_size(asked: int, lacking: int) -> int:
    """How many of the problems that a condition lacks go into its next round."""
    size = max(SMALLEST_ROUND, asked // 4)
    return size if lacking >= 1.5 * size else lacking


class Rounds(TaskSource):
    """One model's search. Rounds are read in the order of their start, so timing changes nothing.

    Attributes:
        runs: The model's sound logs: those that the folder had, and then each round's.
    """

    def __init__(
        self,
        search: Search,
        setup: Setup,
        runs: Sequence[TaskLog],
        wanted: NextRound,
        answers_pruned: Callable[[Condition], tuple[int, int]],
    ) -> None:
        self.search, self.setup, self.runs = search, setup, [*runs]
        self._wanted, self._answers_pruned = wanted, answers_pruned
        self._asked: dict[str, set[str]] = defaultdict(set)
        for run in runs:
            self._asked[run.condition] |= run.planned
        self._under_way: deque[list[Job]] = deque()
        self._finished: dict[tuple[str, frozenset[str]], TaskLog] = {}
        self._failed = False
        self._reading = anyio.Lock()
        self.first_jobs = self._start_rounds()

    def run(self, spec: ModelSpec, folder: Folder) -> None:
        """Search until nothing more is wanted. The model is loaded once, if at all."""
        if not self.first_jobs:
            return self._record_in(self.runs[-1])
        trusted = any(row["status"] == "ok" for run in self.runs for row in run.rows)
        notes = {SEARCH: self.search.to_json()}
        make = task_maker(spec, self.setup, folder, notes, trusted=trusted)

        def task_of(job: Job) -> Task:
            task = make(job)
            if job.condition.selection and task.metadata:
                task.metadata[RECORD][ANSWERS_PRUNED] = self._answers_pruned(job.condition)
            return of_a_folder(folder.location, task)

        self._task = task_of
        run_logged(self, spec, folder, TASKS_AT_ONCE, self.setup.judge)
        if self._under_way:
            raise KeyboardInterrupt
        return None

    def initial_tasks(self) -> list[Task]:
        """The first rounds."""
        return list(map(self._task, self.first_jobs))

    async def task_complete(self, log: EvalLog) -> list[Task]:
        """The rounds that follow from a log, if it was the last that the oldest round lacked."""
        self._failed |= log.status != "success"
        async with self._reading:
            jobs = [] if self._failed else await anyio.to_thread.run_sync(self._read, log.location)
        return list(map(self._task, jobs))

    def _read(self, path: str) -> list[Job]:
        if run := read_task_log(path):
            self._finished[run.condition, run.planned] = run
        jobs = []
        while self._under_way and all(_key(job) in self._finished for job in self._under_way[0]):
            self.runs += [self._finished.pop(_key(job)) for job in self._under_way.popleft()]
            jobs += self._start_rounds()
        return jobs

    def _start_rounds(self) -> list[Job]:
        wanted, started = self._wanted(self.runs), []
        while len(self._under_way) < ROUNDS_AT_ONCE:
            if not (jobs := [job for pair in wanted.items() if (job := self._next_job(*pair))]):
                break
            self._under_way.append(jobs)
            started += jobs
        return started

    def _next_job(self, condition: Condition, reach: int) -> Job | None:
        asked = self._asked[str(condition)]
        ids = [id_ for id_ in self.search.problems[:reach] if id_ not in asked]
        ids = ids[: round_size(len(asked), len(ids))]
        asked.update(ids)
        return job_of(condition, ids, self.setup, self.search) if ids else None

    def _record_in(self, run: TaskLog) -> None:
        """A search that needs no new log is recorded in an old one, for a report to find."""
        if latest_search(self.runs) != self.search:
            log = read_eval_log(run.path)
            (log.eval.metadata or {})[RECORD][SEARCH] = self.search.to_json()
            write_eval_log(log, run.path)


def _key(job: Job) -> tuple[str, frozenset[str]]:
    return str(job.condition), frozenset(trial.problem.id for trial in job.trials)
