"""One log as plain data. Scores of other rules than today's are worked out again as it is read."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from math import nan
from typing import Any

from inspect_ai.log import EvalLog, EvalSample, read_eval_log
from inspect_ai.scorer import Value, value_to_float

from whichfacts.core import upgrade
from whichfacts.core.claim import Claim, Claims
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.hashing import digest
from whichfacts.core.prompts import SAMPLING_TEMPERATURE
from whichfacts.core.trials import BLIND, COLUMNS, DETAILS
from whichfacts.experiments.extensions import signature_of_steps
from whichfacts.experiments.samples import SampleInput, stored_rubric, with_evidence
from whichfacts.experiments.scorers import TEXT_METRICS
from whichfacts.metrics import METRICS
from whichfacts.metrics.catalogue import AGREES, CLAIMS_KEPT, CORRECT, SCORER, Case, Rubric
from whichfacts.metrics.claims import is_long
from whichfacts.metrics.referee import gradable, has_gold, long_gold
from whichfacts.models.client import SampleRecord
from whichfacts.models.journal import RECORD
from whichfacts.models.registry import ALIAS
from whichfacts.models.requests import Reply, overrides_checkpoint, server_of

MODEL_NAME = "whichfacts_model"
"""The key of a model's registry name in a log's metadata."""

SEARCH = "search"
"""The key of a budget search's plan in a log's record."""

SOLVER_FILES = f"{RECORD}:solver_files"
"""The key of `TaskLog.solver_files` in a sample's store."""

ANSWERS_PRUNED = "answers_pruned"
"""The key in a log's record of `Trials.answers_pruned`, for the log's own condition."""

_OUR_SCORERS = ("graph_use", "semantic_distance", "answer_meaning", SCORER)
_RESERVED = (*COLUMNS, *BLIND.values(), *DETAILS, *METRICS, "distance", "recovery", "failed")
_GRADE = re.compile(r"[CIPN]|(?i:yes|no|true|false)|-?\d+(\.\d+)?")


@dataclass
class TaskLog:
    """What one of our logs holds: a condition, on one model.

    Attributes:
        record: The task's metadata, as `build_task` wrote it.
        planned: The ids of the problems that it set out to run.
        rows: A row of `core.trials.COLUMNS` per finished sample.
        altered: By problem, the facts shown that its graph does not have.
        embeddings: The packed vector of each output.
        replies: The reply to every call, references included, by its key in the journal.
        asked: The keys of the prompts that its trials and their references were given.
        calls: The keys of the model's own replies among `replies`.
        server: The model's, as `Decoding.server`, if the log tells it.
        checkpoint_defaults: Whether its replies were decoded with a checkpoint's own defaults.
            Today's are not, so it gives none to be used again.
        solver_files: The digest of each file that the user's solver read, by its path.
        rubric: What its lexical scores were made by.
        failed: Whether any request obtained no reply.
        has_agreement: Whether `agrees` was scored. Without it, a table works that out by words.
        claims: By problem and replicate, those of a long reference as the reply has them.
        replays: By problem, what `Trials.replays` has.
        lacks_claims: Whether it has long answers whose claims a study would have compared.
    """

    path: str
    record: Mapping[str, Any]
    model: str
    inspect_model: str
    created: str
    succeeded: bool
    planned: frozenset[str]
    replicates: int
    signature: dict[str, Any]
    decoding: Mapping[str, Any] = field(default_factory=dict)
    rows: list[dict[str, Any]] = field(default_factory=list)
    problems: dict[str, Problem] = field(default_factory=dict)
    altered: dict[str, tuple[Fact, ...]] = field(default_factory=dict)
    embeddings: dict[str, str] = field(default_factory=dict)
    replies: dict[str, Reply] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    server: str = ""
    checkpoint_defaults: bool = False
    solver_files: dict[str, str] = field(default_factory=dict)
    temperature: float = SAMPLING_TEMPERATURE
    rubric: Rubric = field(default_factory=Rubric)
    failed: bool = False
    has_agreement: bool = True
    claims: dict[tuple[str, int], Claims] = field(default_factory=dict)
    replays: dict[str, tuple[float, float]] = field(default_factory=dict)
    lacks_claims: bool = False

    @property
    def condition(self) -> str:
        """The condition's name."""
        return str(self.record["condition"])

    @property
    def complete(self) -> bool:
        """Whether every planned sample is there."""
        return self.succeeded and len(self.rows) >= len(self.planned) * self.replicates


class UnreadableLog(Exception):
    """A file is not a whole Inspect log."""


def read_task_log(path: str) -> TaskLog | None:
    """The log at `path`, or None if it is not of one of our conditions."""
    try:
        log = read_eval_log(path)  # `exclude_fields` would parse it in Python, more slowly
    except Exception as error:  # a damaged zip can fail in any of its layers
        raise UnreadableLog(str(error).partition("\n")[0] or type(error).__name__) from error
    record = (log.eval.metadata or {}).get(RECORD)
    if not isinstance(record, dict) or "condition" not in record:
        return None
    run = _without_samples(path, log, upgrade.LOG.read(record, path))
    for sample in log.samples or ():
        if sample.scores:
            _add_sample(run, sample)
    if run.checkpoint_defaults:
        run.replies.clear()
    return run


def _without_samples(path: str, log: EvalLog, record: Mapping[str, Any]) -> TaskLog:
    steps = [(step.solver.rpartition("/")[2], step.params_passed or {}) for step in log.plan.steps]
    own = [step for step in steps if step[0] != "show_facts"]
    # A study's signature has its solver. Any other log's may have been replaced by `--solver`.
    solver = {} if "family" in record else signature_of_steps(own)
    ours = (args for name, args in own if name == "answer_with_facts")
    base_url = log.eval.model_base_url
    server = server_of(log.eval.model, base_url, {}) if base_url else ""
    has_checkpoint = overrides_checkpoint(log.eval.model, log.eval.model_args)
    return TaskLog(
        path=path,
        record=record,
        model=(log.eval.metadata or {}).get(MODEL_NAME) or log.eval.model.removeprefix(ALIAS),
        inspect_model=log.eval.model,
        created=log.eval.created,
        succeeded=log.status == "success",
        planned=frozenset(map(str, log.eval.dataset.sample_ids or ())),
        replicates=log.eval.config.epochs or 1,
        signature={**record["signature"], **solver},
        server=record.get("server", server),
        checkpoint_defaults=has_checkpoint and record[upgrade.CHECKPOINT_DEFAULTS],
        temperature=next(ours, {}).get("temperature") or SAMPLING_TEMPERATURE,
    )


def _add_sample(run: TaskLog, sample: EvalSample) -> None:
    trial = SampleInput.from_metadata(sample.metadata)
    problem, context = trial.problem, trial.context
    record, reply = _record_and_reply(sample)
    run.problems[problem.id] = with_evidence(problem, sample.metadata)
    run.solver_files |= sample.store.get(SOLVER_FILES, {})
    run.failed |= bool(reply.error)
    if record:
        _take_record(run, record)
    rival = record.rival if record else None
    by_gold = has_gold(
        problem, reads_claims=bool(run.signature.get("judge") or run.signature["encoder"])
    )
    if not rival and not by_gold:
        run.has_agreement = False

    scores = _stored_scores(run, sample, reply)
    if CLAIMS_KEPT not in scores or (run.replicates > 1 and not (rival or by_gold)):
        judged = bool(run.signature.get("judge"))
        run.lacks_claims |= (
            bool(long_gold(problem, judged=judged)) if by_gold else is_long(reply.text)
        )
    run.rubric = stored_rubric(sample.metadata, run.signature["matcher"])
    signatures = run.record["signature"], run.signature
    outdated = any(upgrade.has_older_scores(signature, run.path) for signature in signatures)
    run.signature |= upgrade.SCORES.stamp
    if not reply.ok:
        scores = dict.fromkeys(scores, nan)
    elif outdated or CORRECT not in scores:
        scores |= _scored_again(run, trial, reply, rival)

    # A solver can pass the facts by: it builds its own prompt, or the task had no setup.
    shown = record is not None and record.sent is not False
    facts = context.facts if shown else ()
    altered = tuple(fact for fact in facts if not context.problem.has(fact))
    if altered:
        run.altered[problem.id] = altered
    prompt = next((message.text for message in sample.messages if message.role == "user"), "")
    run.rows.append(
        {
            "model": run.model,
            "problem": problem.id,
            "condition": run.condition,
            "replicate": sample.epoch,
            "status": reply.status,
            "truncated": reply.truncated,
            "n_facts": len(facts),
            "context_tokens": sample.metadata["context_tokens"] if shown else 0,
            "context_chars": sample.metadata["context_chars"] if shown else 0,
            "prompt_hash": record.prompt_hash if record and record.prompt_hash else digest(prompt),
            "shown": " ".join(str(fact.slot) for fact in facts if context.problem.has(fact)),
            "output": reply.text if reply.ok else "",
            **dict.fromkeys(METRICS, nan),
            **scores,
            "served_model": reply.served,
            "error": reply.error,
        }
    )


def _record_and_reply(sample: EvalSample) -> tuple[SampleRecord | None, Reply]:
    stored, reply = sample.store.get(RECORD, {}), Reply.of(sample.output)
    if sample.error and not stored.get("reference"):  # the solver did not get to its end
        reply = Reply("", error=sample.error.message)
    stored, fields = upgrade.sample(stored, asdict(reply))
    return SampleRecord.of({RECORD: stored}), Reply(**fields)


def _take_record(run: TaskLog, record: SampleRecord) -> None:
    """What our solver kept of a sample: its settings, and the replies to its calls."""
    run.signature["prompt"] = record.prompt
    run.decoding = record.decoding | record.withheld
    run.inspect_model = record.decoding["model"]  # the header may have a registry entry's name
    if record.temperature is not None:
        run.temperature = record.temperature
    run.asked |= {record.key, record.reference_key}
    run.calls.update(record.replies)
    run.replies |= {key: Reply.from_entry(entry) for key, entry in record.replies.items()}
    if record.reference and record.reference.error:
        run.failed = True


def _stored_scores(run: TaskLog, sample: EvalSample, reply: Reply) -> dict[str, float]:
    """After `inspect score`, our newest scores stand last, and their settings are in force."""
    scores: dict[str, float] = {}
    for scorer, score in (sample.scores or {}).items():
        name, notes = scorer.rpartition("/")[2], score.metadata or {}
        if not (name.startswith(_OUR_SCORERS) and "signature" in notes):
            scores |= _other_scores(name, score.value)
            continue
        prefix = f"{SCORER}_" if name.startswith(SCORER) else ""
        for key, value in score.as_dict().items():
            scores[prefix + key] = nan if value is None else float(value)
        _take_notes(run, sample, notes, reply)
    return scores


def _take_notes(run: TaskLog, sample: EvalSample, notes: Mapping[str, Any], reply: Reply) -> None:
    """What one of our scorers kept beside its score: settings, claims, a vector, rulings."""
    if notes.get("claims"):
        run.claims[str(sample.id), sample.epoch] = tuple(map(Claim._make, notes["claims"]))
    if "replay" in notes:
        recorded, rerun, *_ = (nan if kept is None else kept for kept in [*notes["replay"], None])
        run.replays[str(sample.id)] = recorded, rerun
    run.signature |= notes["signature"]
    run.failed |= bool(notes.get("error"))
    run.replies |= {key: Reply.from_entry(entry) for key, entry in notes.get("replies", {}).items()}
    for packed in notes.get("embedding", ()):
        run.embeddings[reply.text] = packed


def _other_scores(name: str, value: Value) -> Iterator[tuple[str, float]]:
    """The columns of anyone else's score. A grade such as C or I is a number; other text is not."""
    parts = value.items() if isinstance(value, Mapping) else [("", value)]
    for key, part in parts:
        column = f"{name}_{key}" if key else name
        taken = column in _RESERVED
        if isinstance(part, int | float) or (isinstance(part, str) and _GRADE.fullmatch(part)):
            yield f"{column}_score" if taken else column, value_to_float()(part)


def _scored_again(
    run: TaskLog, trial: SampleInput, reply: Reply, rival: Reply | None
) -> dict[str, float]:
    """What `graph_use` and `answer_meaning` give today. A judge's rulings and distances stay."""
    context, entailment = trial.context, bool(run.signature["encoder"])
    case = Case(reply.text, context.facts, context.problem, run.rubric, entailment=entailment)
    scores = {metric.name: metric.function(case) for metric in TEXT_METRICS}
    if run.signature.get("judge"):
        return scores
    scores |= {CORRECT: nan, AGREES: nan}
    if gradable(trial.problem, judged=False):
        scores[CORRECT] = METRICS[CORRECT].function(case)
    elif rival and rival.ok:
        text = context.restore_names(reply.text)
        pair = replace(case, text=text, problem=trial.problem, reference=rival.text)
        scores[AGREES] = METRICS[AGREES].function(pair)
    return scores
