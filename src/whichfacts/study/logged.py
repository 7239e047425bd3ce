"""One log as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import nan
from typing import Any

from inspect_ai.log import EvalLog, EvalSample, read_eval_log

from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.hashing import digest
from whichfacts.experiments.harness.samples import LOG_FORMAT, Trial
from whichfacts.metrics.lexical import LEXICAL_METRICS, SEMANTIC_METRICS
from whichfacts.subjects.journal import RECORD
from whichfacts.subjects.replies import Reply

MODEL_NAME = "whichfacts_model"
"""The key of a model's registry name in a log's metadata."""


@dataclass
class Run:
    """What one of our logs holds: a condition, on one model.

    Attributes:
        record: The task's metadata, as `build_task` wrote it.
        planned: The ids of the problems that it set out to run.
        rows: A row of `core.trials.COLUMNS` per finished sample.
        embeddings: The packed vector of each output.
        replies: Every reply, references included, by its request's key.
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
    embeddings: dict[str, str] = field(default_factory=dict)
    replies: dict[str, Reply] = field(default_factory=dict)

    @property
    def condition(self) -> str:
        """The condition's name."""
        return str(self.record["condition"])

    @property
    def complete(self) -> bool:
        """Whether every planned sample is there."""
        return self.succeeded and len(self.rows) >= len(self.planned) * self.replicates


class Unreadable(Exception):
    """A file is not a whole Inspect log."""


def read_run(path: str) -> Run | None:
    """The log at `path`, or None if it is not of one of our conditions."""
    try:
        log = read_eval_log(path)  # `exclude_fields` would parse it in Python, more slowly
    except Exception as error:  # a damaged zip can fail in any of its layers
        raise Unreadable(str(error).partition("\n")[0] or type(error).__name__) from error
    record = (log.eval.metadata or {}).get(RECORD)
    if not isinstance(record, dict) or "condition" not in record:
        return None
    if record["format"] != LOG_FORMAT:
        raise InputError(f"{path} is of format {record['format']}. Upgrade whichfacts to read it.")
    run = _without_samples(path, log, record)
    for sample in log.samples or ():
        if sample.scores and not sample.error:
            _add_sample(run, sample)
    return run


def _without_samples(path: str, log: EvalLog, record: Mapping[str, Any]) -> Run:
    return Run(
        path=path,
        record=record,
        model=(log.eval.metadata or {}).get(MODEL_NAME) or log.eval.model,
        inspect_model=log.eval.model,
        created=log.eval.created,
        succeeded=log.status == "success",
        planned=frozenset(map(str, log.eval.dataset.sample_ids or ())),
        replicates=log.eval.config.epochs or 1,
        signature=dict(record["signature"]),
    )


def _add_sample(run: Run, sample: EvalSample) -> None:
    trial = Trial.from_metadata(sample.metadata)
    run.problems[trial.problem.id] = trial.problem
    reply = Reply.of(sample.output)
    if stored := sample.store.get(RECORD):
        run.replies[stored["reference_key"]] = Reply(**stored["reference"])
        run.replies[stored["key"]] = reply
        run.signature["prompt"], run.decoding = stored["prompt"], stored["decoding"]

    # After `inspect score`, the newest scores stand last, and their settings are the ones in force.
    scores = dict.fromkeys((*LEXICAL_METRICS, *SEMANTIC_METRICS), nan)
    for score in (sample.scores or {}).values():
        if isinstance(score.value, dict) and score.metadata and "signature" in score.metadata:
            scores |= {name: nan if v is None else float(v) for name, v in score.value.items()}
            run.signature |= score.metadata["signature"]
            for packed in score.metadata.get("embedding", ()):
                run.embeddings[reply.text] = packed

    context = trial.context
    run.rows.append(
        {
            "model": run.model,
            "problem": trial.problem.id,
            "condition": run.condition,
            "replicate": sample.epoch,
            "status": reply.status,
            "truncated": reply.truncated,
            "n_facts": len(context.facts),
            "context_tokens": sample.metadata["context_tokens"],
            "context_chars": sample.metadata["context_chars"],
            "prompt_hash": digest(next(m.text for m in sample.messages if m.role == "user")),
            "shown": " ".join(str(f.slot) for f in context.facts if context.problem.has(f)),
            "output": reply.text if reply.ok else "",
            **scores,
            "served_model": "",
            "error": reply.error,
        }
    )
