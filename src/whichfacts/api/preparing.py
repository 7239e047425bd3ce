"""What a study and a budget search both do before their first request, and after their last."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

from whichfacts.api.inputs import model_spec
from whichfacts.core.encoders import Encoder
from whichfacts.core.errors import InputError
from whichfacts.core.printing import tell
from whichfacts.core.trials import Notice, Trials
from whichfacts.experiments.harness.extensions import load_scorers, load_solver
from whichfacts.experiments.harness.setup import Setup
from whichfacts.metrics.criteria import SCORER
from whichfacts.report.explanation_files import EXPLANATIONS
from whichfacts.report.writing import RESULT_FILES
from whichfacts.study.folder import Folder
from whichfacts.study.logs import SUPERSEDED, Survey, combine, latest_search
from whichfacts.study.progress import status_line
from whichfacts.study.resuming import Resumption
from whichfacts.study.running import opened_files
from whichfacts.study.updating import bring_up_to_date
from whichfacts.subjects.journal import Journal, Tally, counting, tally
from whichfacts.subjects.private import registry_unqualified_name
from whichfacts.subjects.registry import ModelSpec
from whichfacts.subjects.replies import why_unscored
from whichfacts.subjects.serving import Spent, Stopped, check_model
from whichfacts.subjects.spending import at_most


def extended(setup: Setup, solver: Any, scorers: list[Any], judge: str | None = None) -> Setup:
    """`setup` with the user's solver, scorers and judge, and the flags that named them."""
    given = [
        ("--solver", solver),
        *(("--scorer", scorer) for scorer in scorers),
        ("--judge", judge),
    ]
    flags = [word for flag, spec in given if isinstance(spec, str) for word in (flag, spec)]
    loaded = load_scorers(scorers)
    if SCORER in loaded and not judge:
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
        scorers=loaded,
        flags=(*setup.flags, *flags),
    )


def folder_for(
    out: str | Path | None, data: str, setup: Setup, *below: str, suffix: str = ""
) -> Folder:
    """`out`, or a folder named after the data. Each solver has its own: they are never pooled."""
    if out:
        return Folder(str(out))
    solver = registry_unqualified_name(setup.solver) if "solver" in setup.signature else ""
    return Folder.default("-".join(filter(None, [PurePath(data).stem, solver, suffix])), *below)


@contextmanager
def entered(
    folder: Folder,
    specs: Sequence[ModelSpec],
    setup: Setup,
    max_cost: object,
    *,
    dry_run: bool,
    afresh: bool = False,
) -> Iterator[Folder]:
    """Have `folder` to ourselves, and hold the models and the judge to `max_cost`.

    Gives the folder to work in. With `afresh` that is one without replies, and `folder` gets a copy
    of its report.
    """
    folder.refuse_if_holding(EXPLANATIONS, "explanations")
    folder.check_outputs(RESULT_FILES, setup.flags)
    with at_most(max_cost, [*specs, *filter(None, [setup.judge])]) as allowance:
        if dry_run:
            yield folder.afresh() if afresh else folder
            return
        with folder.locked(), counted(), status_line():
            working = folder.afresh() if afresh else folder
            if working == folder:
                yield folder
            else:
                tell(f"asking afresh, in {working.location}; the stored replies stay as they are")
                with working.locked():
                    yield working
                folder.copy_from(working, RESULT_FILES)
            if afresh and allowance and allowance.exhausted:
                tell(f"--check always starts anew. Go on without it: --out {working.location}")


@contextmanager
def counted() -> Iterator[None]:
    """End by saying how much of the results was asked for now, and how much was stored."""
    token = counting.set(Tally())
    try:
        yield
        tell(str(tally()))
    finally:
        counting.reset(token)


def as_folder_began(setup: Setup, found: Survey, journal: Journal) -> Setup:
    """`setup`, seeded as an earlier release did if that wrote the folder."""
    if journal.began_as == 1 or any(run.seeded_by_id for run in found.runs):
        corpus = dataclasses.replace(setup.corpus, seeded_by_id=True)
        return dataclasses.replace(setup, corpus=corpus)
    return setup


def check_no_search(found: Survey, specs: Sequence[ModelSpec], folder: Folder) -> None:
    """Refuse a study where a search's verdict would be reported in the place of its own."""
    for spec in specs:
        if latest_search(run for run in found.runs if run.model == spec.name):
            raise InputError(
                f"{folder.location} holds a budget search of {spec.name}. Choose another --out; "
                f"a copy of {folder.journal_path.name} there saves asking again."
            )


def check_displacement(
    resumption: Resumption, folder: Folder, *, replace: bool, dry_run: bool
) -> None:
    """Refuse to push sound results out of the folder unasked. A dry run only says so."""
    if replace or not resumption.displaced:
        return
    message = (
        f"{folder.location} holds {len(resumption.displaced)} logs of another setting "
        f"({min(resumption.displaced.values())}) that this command does not make again, so they "
        "would leave its results. Correct the setting, choose another --out, or add --replace."
    )
    if not dry_run:
        raise InputError(message)
    tell(message)


def check_ready(pending: Sequence[ModelSpec], setup: Setup) -> None:
    """Fail here, not after the first paid request, if the models that have work cannot do it."""
    for spec in pending:
        check_model(spec)
    if pending and setup.judge:
        check_model(setup.judge)
    if pending and setup.encoder:
        Encoder(setup.encoder).encode([])


def put_in_order(resumption: Resumption, setup: Setup, folder: Folder, journal: Journal) -> None:
    """Mend the journal, set replaced logs aside, and bring older scores up to date."""
    tally().used |= resumption.reused
    for model, server in resumption.servers.items():
        journal.put_server(model, server)
    for key, entry in resumption.corrections.items():
        journal.put(key, entry)
    folder.set_aside(resumption.replaced)
    for why, count in Counter(resumption.replaced.values()).items():
        undo = "; the earlier settings bring them back, with no request" * why.endswith("setting")
        tell(f"moved {count} logs ({why}) to {folder.location}/{SUPERSEDED}{undo}")
    if outdated := resumption.outdated:
        tell(f"adding today's scores to {len(outdated)} logs of an earlier release; no request")
        bring_up_to_date(outdated, setup)


def trials_in(folder: Folder, spent: Spent | None) -> Trials:
    """All that the folder holds, with a notice if the money ran out first."""
    found = folder.survey()
    if spent and not any(run.rows for run in found.runs):
        raise spent
    trials = combine(found, folder.location)
    if not spent:
        return trials
    tell(str(spent))
    notice = Notice("max_cost", "The run stopped at its --max-cost; the same command goes on.")
    return dataclasses.replace(trials, notices=(notice, *trials.notices))


def check_scored(trials: Trials, specs: Sequence[ModelSpec], folder: Folder) -> None:
    """Fail for a model that gave nothing to score."""
    for spec in specs:
        rows = trials.table[trials.table["model"] == spec.name]
        if not (rows["status"] == "ok").any():
            cause = why_unscored(*rows.value_counts(["status", "truncated", "error"]).index[0])
            raise Stopped(spec, f"none of its replies can be scored, as {cause}", folder.location)
