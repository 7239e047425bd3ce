"""A budget search from start to end: order the candidates, then test them in rounds."""

import dataclasses
import shlex
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from statistics import fmean

import anyio
from inspect_ai import Task, TaskSource
from inspect_ai.log import EvalLog, read_eval_log, write_eval_log

from whichfacts.analysis.certificate import Certification, answers_pruned
from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.analysis.sequential import LossTest, SearchState
from whichfacts.analysis.study import Analysis
from whichfacts.core import garbage
from whichfacts.core.conditions import FULL, NONE, Budget, Condition
from whichfacts.core.errors import InputError, tell
from whichfacts.core.facts import Problem
from whichfacts.core.options import keywords_of, repeatable, switch
from whichfacts.core.prompts import context_tokens
from whichfacts.core.search_plan import (
    CONTROL,
    MIN_SAVING,
    Candidate,
    Limit,
    Search,
    distinct,
    place_in_order,
)
from whichfacts.experiments.task import Job, Setup, of_a_folder
from whichfacts.models.journal import RECORD
from whichfacts.models.registry import ModelSpec
from whichfacts.models.requests import REASONS, Decoding
from whichfacts.models.serving import Stopped
from whichfacts.report.result import Result
from whichfacts.report.verdict import by_the_labels, problems_needed, progress, promise
from whichfacts.report.wording import count, listed, sized
from whichfacts.runs.log_file import ANSWERS_PRUNED, SEARCH, TaskLog, read_task_log
from whichfacts.runs.plan import Plan, Work, distinct_requests, work_forecast
from whichfacts.runs.progress import show
from whichfacts.runs.read_logs import Survey, combine, latest_search
from whichfacts.runs.runner import (
    TASKS_AT_ONCE,
    Runner,
    TrialOptions,
    as_list,
    extended,
    folder_name,
    load_setup,
)
from whichfacts.selectors.recall import SelectorRecall, halving_sizes, selector_table
from whichfacts.selectors.select import SELECTORS, checked_selector

USUAL_SELECTORS = ("paths", "bm25", "order", "novelty")
"""Those that are quick, so that what is recommended costs production next to nothing."""

FOR_PASSAGES = ("sentences", "order")
"""Those that are tried where most problems have passages, unless sizes are given in facts."""

USUAL_KS = (1, 2, 4, 8, 16, 32)

MOST_PROBLEMS = 2000
"""A search that these cannot decide is too close to matter."""

FEWEST_HELD_OUT, MOST_HELD_OUT = 8, 64

FAVOURITE = 0.7
"""The share of the error rate that goes to the first candidate, where held-out labels chose it."""

LIKELY = 0.975
"""A candidate is likely to suffice if it keeps this share of what the best one keeps."""

SMALLEST_ROUND = 8
ROUNDS_AT_ONCE = 4
"""The later ones keep the server busy while an earlier one is scored and the next is planned."""

FIRST_RERUNS = 16
"""The problems on which the full context is rerun in any case, if anything needs a rerun."""

FORECAST_SAMPLE = 200
"""The problems whose prompts are measured for the most that a search can cost."""


@dataclass(frozen=True, kw_only=True)
class SearchOptions(TrialOptions):
    """The flags of `whichfacts budget`, and the keywords of `find_budget`."""

    selector: str | Path | Sequence[str | Path] = repeatable(
        "NAME",
        f"or a learned file (default: {', '.join(USUAL_SELECTORS)}; for passages, "
        f"{', '.join(FOR_PASSAGES)})",
    )
    k: int | Sequence[int] = repeatable(
        "N", f"a size in facts (default: {', '.join(map(str, USUAL_KS))})", flags="-k --k"
    )
    tokens: int | Sequence[int] = repeatable(
        "N", "a size in tokens (default, for passages: half of the context, a quarter, and so on)"
    )
    check: bool = switch("use no stored reply; exit with 1 unless that certifies")


@dataclass(frozen=True)
class Split:
    """The problems to test on, in their order, and those whose labels order the candidates.

    Candidates that look best on some problems do better than they should on the same ones. So only
    an order from problems that are never tested, `held_out`, may earn a larger share of error.
    """

    tested: Sequence[Problem]
    ordering: Sequence[Problem]
    held_out: bool


@keywords_of(SearchOptions)
@garbage.held()
def find_budget(options: SearchOptions) -> Result | None:
    """Run `whichfacts budget`, and give the result, whose `recommendations` hold the verdicts.

    The keywords are that command's flags, as for `run_study`. Each selector at each size is a
    candidate; `random` is only a control. A dry run prints the least and the most that the search
    can cost, and gives None.

    Raises:
        InputError: Before any request.
        OSError: A model had to stop, or gave nothing to score. The same call resumes.
    """
    specs, limit = options.specs(), Limit.of(options.max_loss, options.margin)
    setup, problems = load_setup(options)
    setup = extended(setup, options.judge, options.solver)
    runner = Runner(options, specs, setup, options.folder(f"{folder_name(options, setup)}-budget"))
    runner.check_outputs()
    with runner.entered(afresh=options.check):
        search, unseen = plan_search(setup, problems, options, limit)
        first, say = search.candidates[0], print if options.dry_run else tell
        say(problems_needed(limit, first.share, len(search.problems)))
        for line in by_the_labels(first.condition, *_pruned(setup, first.condition, unseen)):
            say(line)
        resumption = runner.resume(_logged_plan(search, setup, runner.found), options)
        if not options.dry_run:
            runner.put_in_order(resumption)
        sound = [log for log in runner.found.runs if log.path not in resumption.replaced]
        searches = [Rounds(runner, spec, search, sound, unseen) for spec in runner.specs]
        if options.dry_run:
            for rounds in searches:
                rounds.spec.warn()
                print(_forecast(rounds))
            return None
        runner.check_ready([rounds.spec for rounds in searches if rounds.first_jobs])
        with runner.until_spent():
            for rounds in searches:
                rounds.run()
        result = runner.report(ReportOptions(), [log for own in searches for log in own.logs])
    runner.check_scored(result.trials)
    return result


def plan_search(
    setup: Setup, problems: Sequence[Problem], options: SearchOptions, limit: Limit
) -> tuple[Search, list[Problem]]:
    """The search over each selector at each size, and the problems that are new to all of them."""
    halving = [] if as_list(options.k) else halving_sizes(problems, setup.verbalizer)
    usual = FOR_PASSAGES if halving else USUAL_SELECTORS
    named = as_list(options.selector) or [*usual, *SELECTORS.plugged]
    selectors = list(dict.fromkeys(map(checked_selector, named)))
    rivals = [name for name in selectors if name != CONTROL]
    if not rivals:
        raise InputError(f"{CONTROL} is only a control. Add a --selector, such as paths.")
    sizes = [Budget.of(k=k) for k in as_list(options.k)]
    sizes += [Budget.of(tokens=tokens) for tokens in as_list(options.tokens)]
    budgets = list(dict.fromkeys(sizes or halving or map(Budget, USUAL_KS)))
    unseen = _unseen(setup, problems, [*rivals, options.extract or ""])
    alike, replicates = _of_one_kind(_unrepeated(unseen), setup)
    parts = split(alike, len(rivals) * len(budgets), limit)
    rows = selector_table(parts.ordering, rivals, budgets, setup.corpus.domain, setup.verbalizer)
    whole = fmean(context_tokens(problem.facts, setup.verbalizer) for problem in parts.ordering)
    saving = [row for row in rows if row.tokens <= (1 - MIN_SAVING) * whole]
    if not saving:
        raise InputError(
            f"No size saves {MIN_SAVING:.0%} of the context, which has about {whole:.0f} tokens. "
            "Give a smaller -k or --tokens."
        )
    candidates = ranked(saving, held_out=parts.held_out)
    tell(
        f"{count(len(candidates), 'candidate')} for {count(len(parts.tested), 'problem')}, "
        f"in this order: {listed((sized(c.condition) for c in candidates), 3)}"
    )
    search = Search(
        candidates,
        tuple(problem.id for problem in parts.tested),
        limit,
        ReportOptions.alpha,
        replicates,
        control=CONTROL in selectors,
        learned_from=len(problems) - len(unseen),
        held_out=len(parts.ordering) if parts.held_out else 0,
    )
    return search, unseen


def _unseen(setup: Setup, problems: Sequence[Problem], selectors: Sequence[str]) -> list[Problem]:
    """A certificate says nothing if a selector was fitted on its problems."""
    learned = {id_ for selector in selectors for id_ in setup.learned_from(selector)}
    seen = learned & {problem.id for problem in problems}
    if seen and len(seen) == len(problems):
        raise InputError(
            "A selector learned from every one of these problems, so they can certify nothing. "
            "Give --data other questions, or learn from a part with `whichfacts learn --limit N`."
        )
    if seen:
        tell(f"note: Left out {count(len(seen), 'problem')} that a selector learned from.")
    return [problem for problem in problems if problem.id not in seen]


def _unrepeated(problems: Sequence[Problem]) -> list[Problem]:
    """Equal requests are one observation."""
    kept = distinct(sorted(problems, key=lambda problem: place_in_order(problem.id)))
    if repeats := len(problems) - len(kept):
        tell(f"note: Left out {count(repeats, 'problem')} with another's question and facts.")
    return kept


def _of_one_kind(problems: Sequence[Problem], setup: Setup) -> tuple[list[Problem], int]:
    """The problems that one metric can decide, and the replicates that it takes."""
    problems = [problem for problem in problems if problem.facts]
    if not problems:
        raise InputError("No problem has any facts. See what loads with `whichfacts graph`.")
    graded = list(filter(setup.has_gold, problems))
    by_gold = 2 * len(graded) >= len(problems)
    kept = graded if by_gold else [p for p in problems if not setup.has_gold(p)]
    if others := len(problems) - len(kept):
        why = "with no gold answer to grade" if by_gold else "that can be graded, as most cannot"
        tell(f"note: Left out {count(others, 'problem')} {why}.")
    if long := sum(bool(problem.answers) for problem in problems) - len(graded):
        tell(f"note: The gold answers of {count(long, 'problem')} need an encoder or --judge.")
    return kept, 1 if by_gold else 2


def split(problems: Sequence[Problem], candidates: int, limit: Limit) -> Split:
    """Shuffle `problems` by their ids, and hold an eighth out where that gains power.

    Enough are always left to certify a favourite that changes no answer.
    """
    order = sorted(problems, key=lambda problem: place_in_order(problem.id))[:MOST_PROBLEMS]
    labelled = 2 * sum(bool(problem.gold or problem.answers) for problem in order) >= len(order)
    spare = len(order) - LossTest.untried(limit, ReportOptions.alpha, FAVOURITE).soonest
    if not labelled or candidates <= 2 or spare < FEWEST_HELD_OUT:
        return Split(order, order[-MOST_HELD_OUT:], held_out=False)
    n = min(max(len(order) // 8, FEWEST_HELD_OUT), MOST_HELD_OUT, spare)
    return Split(order[:-n], order[-n:], held_out=True)


def ranked(rows: Sequence[SelectorRecall], *, held_out: bool) -> tuple[Candidate, ...]:
    """The likely candidates from the smallest up, and then the others by what they keep."""
    # An answer that is not in the context cannot be given, but one of several gold paths will do.
    by_answer = max(row.answer_present or 0 for row in rows) >= 0.5
    keeps = {row: (row.answer_present if by_answer else row.evidence) or 0 for row in rows}
    enough = LIKELY * max(keeps.values())
    cost = {
        _budget(row): fmean(other.tokens for other in rows if _budget(other) == _budget(row))
        for row in rows
    }

    def place(row: SelectorRecall) -> tuple[float, ...]:
        lacks = max(enough - keeps[row], 0)
        return lacks, cost[_budget(row)], -keeps[row] - (row.evidence or 0)

    conditions = (Condition.of("keep", r.selector, _budget(r)) for r in sorted(rows, key=place))
    return tuple(map(Candidate, conditions, shares(len(rows), held_out=held_out)))


def shares(candidates: int, *, held_out: bool) -> list[float]:
    """Each place's share of the error rate. They add up to 1."""
    if not held_out or candidates == 1:
        return [1 / candidates] * candidates
    rest = [1 / place for place in range(2, candidates + 1)]
    return [FAVOURITE, *((1 - FAVOURITE) * part / sum(rest) for part in rest)]


def _budget(row: SelectorRecall) -> Budget:
    return Budget(row.size, in_tokens=row.unit == "tokens")


def _pruned(setup: Setup, condition: Condition, problems: Sequence[Problem]) -> tuple[int, int]:
    """By the labels: on how many of `problems` it prunes the answer away, and of how many."""
    labelled = [problem for problem in problems if problem.answers or problem.gold]
    trials, _ = setup.trials(condition, labelled)
    return answers_pruned((trial.problem, trial.context.facts) for trial in trials)


def _logged_plan(search: Search, setup: Setup, found: Survey) -> Plan:
    """What the folder has of this search's conditions, so that those logs can be checked."""
    ours = {NONE, FULL, *(candidate.condition for candidate in search.candidates)}
    logged: dict[Condition, set[str]] = defaultdict(set)
    for log in found.runs:
        condition = Condition.parse(log.condition)
        if condition in ours or CONTROL in condition.selectors:
            logged[condition] |= log.planned & setup.problems.keys()
    jobs = (_job(setup, c, sorted(ids), search.replicates) for c, ids in logged.items())
    return Plan(setup, tuple(jobs), {})


def _job(setup: Setup, condition: Condition, ids: Sequence[str], replicates: int) -> Job:
    """A condition on some problems. Only the full context ever has more than one replicate."""
    trials, left_out = setup.trials(condition, [setup.problems[id_] for id_ in ids])
    experiment = "topk" if condition.selection else "baseline"
    times = replicates if condition == FULL else 1
    return Job(experiment, condition, trials, left_out, times, reruns="long")


class Rounds(TaskSource):
    """One model's search: rounds of tasks in one eval, each planned from the logs of those before.

    Rounds are read in the order of their start, so timing changes nothing.

    Attributes:
        logs: The model's sound logs: those that the folder had, and then each round's.
    """

    def __init__(
        self,
        runner: Runner,
        spec: ModelSpec,
        search: Search,
        sound: Sequence[TaskLog],
        unseen: Sequence[Problem],
    ) -> None:
        self.runner, self.spec = runner, spec
        self.logs = [log for log in sound if log.model == spec.name]
        self.search = self._numbered(search)
        self._unseen = unseen
        self._answers_pruned: dict[Condition, tuple[int, int]] = {}
        self._asked: dict[str, set[str]] = defaultdict(set)
        for log in self.logs:
            self._asked[log.condition] |= log.planned
        of_full = (log for log in self.logs if log.condition == str(FULL))
        self._rerun = {id_ for log in of_full if log.replicates > 1 for id_ in log.planned}
        self._under_way: deque[list[Job]] = deque()
        self._finished: dict[tuple[str, frozenset[str]], TaskLog] = {}
        self._failed = self._overflows = False
        self._reading = anyio.Lock()
        self.first_jobs = self._start_rounds()

    def _numbered(self, search: Search) -> Search:
        """`search` as this model's, and as the one that counts in its folder."""
        price = self.spec.cost(10**6, 0) if self.spec.price else None
        search, last = dataclasses.replace(search, price=price), latest_search(self.logs)
        if not last:
            return search
        if last.limit != search.limit:
            tell(f"note: {self.spec.name}'s last search here had to {promise(last.limit)}.")
        return dataclasses.replace(search, serial=last.serial + (last != search))

    def run(self) -> None:
        """Search until nothing more is wanted. The model is loaded once, if at all."""
        if self.first_jobs:
            trusted = any(row["status"] == "ok" for log in self.logs for row in log.rows)
            notes = {SEARCH: self.search.to_json()}
            self._make_task = self.runner.task_maker(self.spec, notes, trusted=trusted)
            try:
                self.runner.run(self, self.spec, TASKS_AT_ONCE)
            except Stopped as stop:
                if REASONS["overflow"] in str(stop) and "its judge" not in str(stop):
                    stop.args = (f"{stop}\n{self._without_the_full_context()}",)
                raise
        elif latest_search(self.logs) != self.search:
            self._record_in(self.logs[-1])
        if self._under_way:
            raise KeyboardInterrupt
        if self._overflows:
            tell(self._without_the_full_context())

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
        if log := read_task_log(path):
            self._finished[log.condition, log.planned] = log
        jobs = []
        while self._under_way and all(_key(job) in self._finished for job in self._under_way[0]):
            self.logs += [self._finished.pop(_key(job)) for job in self._under_way.popleft()]
            jobs += self._start_rounds()
        return jobs

    def _start_rounds(self) -> list[Job]:
        """Test on the logs so far, and plan what the test wants next."""
        wanted, reruns = SearchState.start(self.search).wanted(), set[str]()
        rerun_all = self.search.limit.margin is not None
        if any(log.rows for log in self.logs):
            tested = self._certification()
            show(f"{self.spec.name}: {progress(tested)}")
            wanted, reruns = tested.wanted(), tested.reruns_wanted
            rerun_all, self._overflows = (
                tested.needs_every_rerun,
                tested.invalid_reason == "overflow",
            )
        started = []
        while len(self._under_way) < ROUNDS_AT_ONCE:
            planned = [self._rerun_job(reruns)]
            planned += [
                self._next_job(c, reach, rerun_all=rerun_all) for c, reach in wanted.items()
            ]
            jobs = [job for job in planned if job]
            if not jobs:
                break
            self._under_way.append(jobs)
            started += jobs
        return started

    def _certification(self) -> Certification:
        trials = combine(Survey(list(self.logs)), None)
        trials = dataclasses.replace(trials, searches={self.spec.name: self.search})
        return Analysis(trials, ReportOptions()).certifications[self.spec.name]

    def _next_job(self, condition: Condition, reach: int, *, rerun_all: bool) -> Job | None:
        asked = self._asked[str(condition)]
        ids = [id_ for id_ in self.search.problems[:reach] if id_ not in asked]
        ids = ids[: round_size(len(asked), len(ids))]
        if not ids:
            return None
        asked.update(ids)
        if condition == FULL and (rerun_all or len(self._rerun) < FIRST_RERUNS):
            self._rerun.update(ids)
            job = _job(self.runner.setup, FULL, ids, self.search.replicates)
            return dataclasses.replace(job, reruns="replays")
        return _job(self.runner.setup, condition, ids, 1)

    def _rerun_job(self, wanted: set[str]) -> Job | None:
        """The reruns that were skipped and now matter. The first replies come from the journal."""
        ids = sorted(wanted - self._rerun)
        self._rerun.update(ids)
        return _job(self.runner.setup, FULL, ids, self.search.replicates) if ids else None

    def _task(self, job: Job) -> Task:
        task, condition = self._make_task(job), job.condition
        if condition.selection and task.metadata:
            if condition not in self._answers_pruned:
                self._answers_pruned[condition] = _pruned(
                    self.runner.setup, condition, self._unseen
                )
            task.metadata[RECORD][ANSWERS_PRUNED] = self._answers_pruned[condition]
        return of_a_folder(self.runner.folder.location, task)

    def _record_in(self, log: TaskLog) -> None:
        """A search that needs no new log is recorded in an old one, for a report to find."""
        stored = read_eval_log(log.path)
        (stored.eval.metadata or {})[RECORD][SEARCH] = self.search.to_json()
        write_eval_log(stored, log.path)
        log.record = {**log.record, SEARCH: self.search.to_json()}

    def _without_the_full_context(self) -> str:
        """What can still be compared where the full context does not fit, and by which command."""
        options = self.runner.options
        contexts = [*(candidate.condition for candidate in self.search.candidates), NONE]
        words = ["whichfacts", "study", "--model", self.spec.name, *self.runner.setup.flags]
        given = {
            "limit": options.limit,
            "max-tokens": options.max_tokens,
            "max-cost": options.max_cost,
        }
        words += [f"--{flag}={value}" for flag, value in given.items() if value is not None]
        words += [f"--replicates={self.search.replicates}", "--contrast", *map(str, contexts[:2])]
        words += ["--out", f"{self.runner.folder.location.rstrip('/')}-pruned"]
        return (
            "With no reply to the full context, no loss can be certified. A study can still "
            "compare pruned contexts with each other, with none and with any gold answers:\n"
            f"  {shlex.join(words)}"
        )


def round_size(asked: int, lacking: int) -> int:
    """How many of the problems that a condition lacks go into its next round."""
    size = max(SMALLEST_ROUND, asked // 4)
    return size if lacking >= 1.5 * size else lacking


def _key(job: Job) -> tuple[str, frozenset[str]]:
    return str(job.condition), frozenset(trial.problem.id for trial in job.trials)


def _forecast(rounds: Rounds) -> str:
    """For a search that its first rounds decide, and for one that tries everything."""
    spec, search = rounds.spec, rounds.search
    setup, journal = rounds.runner.setup, rounds.runner.journal
    if not rounds.first_jobs:
        return f"{spec.name}: nothing left to run"
    decoding = Decoding.of_spec(spec).within(journal)
    first = distinct_requests(rounds.first_jobs, setup.template)
    stored = decoding.usable(journal)
    unsent = tuple(request for request in first if decoding.key(*request) not in stored)
    least = Work(spec, decoding, tuple(rounds.first_jobs), unsent)

    sample = search.problems[:FORECAST_SAMPLE]
    conditions = [NONE, FULL, *(candidate.condition for candidate in search.candidates)]
    jobs = [_job(setup, condition, sample, search.replicates) for condition in conditions]
    if search.control:  # it is at most as large as the largest candidate
        jobs.append(max(jobs[2:], key=lambda job: sum(len(t.context.facts) for t in job.trials)))
    every = tuple(
        trial.context.request(setup.template, replicate)
        for job in jobs
        for trial in job.trials
        for replicate in range(1, job.epochs + 1)
    )
    most, scale = Work(spec, decoding, tuple(jobs), every), len(search.problems) / len(sample)
    return (
        f"{spec.name}: at least {len(unsent)} requests; {work_forecast(least, setup)}\n"
        f"{spec.name}: at most {ceil(len(every) * scale)} requests, if every candidate runs on "
        f"every problem; {work_forecast(most, setup, scale)}"
    )
