"""How a study goes on from what its folder holds. Working that out changes nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from whichfacts.core.conditions import Condition
from whichfacts.core.errors import InputError
from whichfacts.core.files import file_digest
from whichfacts.core.hashing import digest
from whichfacts.core.signature import differences
from whichfacts.experiments.harness.build import Job
from whichfacts.metrics.lexical import METRICS_VERSION
from whichfacts.selectors.names import fingerprints
from whichfacts.study.logged import Run
from whichfacts.study.logs import Survey
from whichfacts.study.plan import Plan, Work, distinct_requests
from whichfacts.subjects.decoding import Decoding, identity_of
from whichfacts.subjects.journal import Journal
from whichfacts.subjects.registry import ModelSpec
from whichfacts.subjects.replies import Reply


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
        outdated: The logs that stay, and whose scores are those of an earlier release.
    """

    work: tuple[Work, ...]
    replaced: dict[str, str]
    displaced: dict[str, str]
    corrections: dict[str, list[str] | None]
    servers: dict[str, str]
    reused: frozenset[str]
    outdated: tuple[str, ...] = ()


def resume(
    plan: Plan, specs: Sequence[ModelSpec], found: Survey, journal: Journal, *, retry_failed: bool
) -> Resumption:
    """What is left of `plan`. A log that is stale or will be redone is replaced."""
    servers = _unrecorded_servers([*specs, *filter(None, [plan.setup.judge])], found, journal)
    journal.servers |= servers  # in memory, so that a dry run finds the same keys
    edited = _edited_solver_file(found.runs) if plan.setup.solver else ""
    logged = {key: r for run in found.runs for key, r in run.replies.items() if not r.error}
    replies = logged | {key: Reply.from_entry(entry) for key, entry in journal.entries.items()}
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
        elif _is_stale(run, plan):
            replaced[run.path] = "made with prompts that have changed since"

    work, retried = [], set()
    for spec in specs:
        decoding = decodings[spec.name]
        own = [run for run in found.runs if run.model == spec.name and run.path not in replaced]
        planned = plan.for_model(decoding).jobs
        rests = (_rest_of(job, plan, own, replaced, retry_failed) for job in planned)
        jobs = tuple(job for job in rests if job.trials)
        wanted = {decoding.key(*r): r for r in distinct_requests(jobs, plan.setup.template)}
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
    outdated = tuple(r.path for r in found.runs if r.path not in replaced and _is_outdated(r))
    kept = (run for run in found.runs if run.model in decodings and run.path not in replaced)
    reused = frozenset(key for run in kept for key in run.replies)
    corrections = lost | dict.fromkeys(retried)
    return Resumption(tuple(work), replaced, displaced, corrections, servers, reused, outdated)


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


def _edited_solver_file(runs: Sequence[Run]) -> str:
    """It outdates every log, since a solver may read a file once and remember it."""
    for path, content in sorted({pair for run in runs for pair in run.solver_files.items()}):
        if file_digest(path) != content:
            return f"solver: {path} has been edited"
    return ""


def _is_outdated(run: Run) -> bool:
    return bool(run.signature["metrics_version"] < METRICS_VERSION)


def _changes(run: Run, plan: Plan, decodings: Mapping[str, Decoding]) -> Iterator[str]:
    """How the settings of `run` differ from those in force."""
    updated = {"metrics_version": METRICS_VERSION} if _is_outdated(run) else {}
    yield from differences(run.signature | updated, plan.setup.signature)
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


def _is_made_again(run: Run, plan: Plan) -> bool:
    """Whether `plan` has every trial of `run` whose problem is still in the data."""
    job = next((job for job in plan.jobs if str(job.condition) == run.condition), None)
    if job is None or job.epochs < run.replicates:
        return False
    remaining = run.problems.keys() & plan.setup.problems.keys()
    return remaining <= {*job.left_out, *(trial.problem.id for trial in job.trials)}


def _is_stale(run: Run, plan: Plan) -> bool:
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
    job: Job, plan: Plan, runs: Sequence[Run], replaced: dict[str, str], retry_failed: bool
) -> Job:
    """`job` without the problems that a sound log covers. Logs that it redoes go in `replaced`."""
    wanted = {trial.problem.id for trial in job.trials}
    covered: set[str] = set()
    for run in (run for run in runs if run.condition == str(job.condition)):
        failed = run.failed or (retry_failed and not all(r.ok for r in run.replies.values()))
        scored = plan.setup.scorers.keys() <= run.record.get("scorers", {}).keys()
        if run.complete and scored and not failed and run.replicates >= job.epochs:
            covered |= run.planned
        elif run.planned <= wanted:
            replaced[run.path] = "unfinished" if scored else "made without a scorer"
    return replace(job, trials=[trial for trial in job.trials if trial.problem.id not in covered])
