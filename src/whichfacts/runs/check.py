"""`whichfacts check`: does a shipped budget still hold, for today's model and questions?"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path, PurePath
from typing import Any

from whichfacts.analysis.certificate import Certification
from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.analysis.study import Analysis
from whichfacts.core.conditions import Condition
from whichfacts.core.errors import InputError, some
from whichfacts.core.files import BUDGET_FILE
from whichfacts.core.options import option
from whichfacts.core.trials import differences
from whichfacts.report.verdict import CAUSES, lede, promise
from whichfacts.report.wording import count, listed
from whichfacts.runs.folder import Folder
from whichfacts.runs.runner import TrialOptions
from whichfacts.runs.search import find_budget
from whichfacts.runs.ship import certificate_of, chosen_otherwise, cut_otherwise, is_recorded
from whichfacts.selectors.budget_file import BudgetFile, Certificate, read_budget

NOTABLE = 0.1
"""By how much the size of the context must differ to be called changed."""


@dataclass(frozen=True, kw_only=True)
class CheckOptions(TrialOptions):
    """The flags of `whichfacts check`. What they leave open is as it was certified."""

    model: str | None = option(  # type: ignore[assignment]
        "MODEL",
        "a registry name or an Inspect model (default: the certified one)",
        flags="--model -m",
    )
    encoder: str | None = option("NAME", "as for `budget` (default: the certified one)")


@dataclass(frozen=True)
class Check:
    """Whether the certificate `holds`, in sentences, and the folder that has the evidence."""

    holds: bool
    sentences: list[str]
    folder: str


def check_budget(path: str, options: CheckOptions) -> Check | None:
    """Test the one candidate of a budget file, with no stored reply. A dry run gives None."""
    stored = read_budget(path)
    selector = stored.pruner.selector if isinstance(stored.pruner.selector, str) else path
    keywords = _keywords(stored, options)
    if Folder(keywords["out"]).holding([BUDGET_FILE]) and _is_in(path, keywords["out"]):
        raise InputError(f"The results would overwrite {path}, an input. Choose another --out.")
    result = find_budget(**keywords, selector=selector, check=True)
    if not result:
        return None
    (certification,) = Analysis(result.trials, ReportOptions()).certifications.values()
    candidate = Condition.of("keep", selector, stored.pruner.budget)
    fault = _unshipped(stored, certification, candidate)
    holds, verdict = (False, fault) if fault else _verdict(certification, candidate)
    sentences = [verdict, lede(certification, certification.decision)]
    changes = list(_changes(stored.certificate, certificate_of(certification, candidate)))
    since = f"since it was certified on {stored.certificate.date}"
    if changes:
        sentences.append(f"Changed {since}: {'; '.join(changes)}.")
    else:
        sentences.append(f"The model, the prompt and the context's size have not changed {since}.")
    if holds and stored.pruner.probe() != stored.probe:
        sentences.append(f"The selector has changed. Ship {result.trials.folder}/{BUDGET_FILE}.")
    return Check(holds, sentences, str(result.trials.folder))


def _is_in(path: str, folder: str) -> bool:
    return Path(path).resolve().parent == Path(folder).resolve()


def _keywords(stored: BudgetFile, options: CheckOptions) -> dict[str, Any]:
    """Those of a search that has only this candidate."""
    certificate, budget = stored.certificate, stored.pruner.budget
    given = {own.name: getattr(options, own.name) for own in fields(options)}
    certified = {
        "model": certificate.model,
        "out": f"logs/{PurePath(options.data).stem}-check",
        "prompt": certificate.template,
        "verbalizer": stored.pruner.verbalizer,
        "encoder": certificate.encoder or "none",
        "judge": certificate.judge,
        "max_tokens": certificate.decoding.get("max_tokens"),
        "tokens" if budget.in_tokens else "k": budget.size,
    }
    if options.max_loss is None and options.margin is None:
        certified |= {"max_loss": certificate.max_loss, "margin": certificate.margin}
    return certified | {name: value for name, value in given.items() if value is not None}


def _unshipped(stored: BudgetFile, certification: Certification, candidate: Condition) -> str:
    """Why what was tested is not what a service would send with this file, if it is not."""
    pruner, trials = stored.pruner, certification.metric.trials
    recorded = [problem for problem in trials.problems.values() if is_recorded(problem)]
    if pruner.layout and not recorded:
        return "Not checked: the budget is for recorded prompts, and these problems have none."
    if pruner.layout and (missed := list(cut_otherwise(pruner.layout, recorded))):
        return (
            f"Outdated: the budget's layout no longer fits {count(len(missed), 'prompt')} of "
            f"{len(recorded):,} ({some(missed, 3)}). Run `whichfacts budget` on them."
        )
    if other := list(chosen_otherwise(pruner, trials, certification.runs.model, candidate)):
        return (
            f"Not checked: the budget keeps other facts of {some(other, 3)} than were tested. "
            "Give the --domain, and the entities or none, that it was certified with."
        )
    return ""


def _verdict(certification: Certification, candidate: Condition) -> tuple[bool, str]:
    test, decision = certification.tests[candidate], certification.decision
    asked = promise(certification.search.limit)
    if certification.invalid_reason:
        return False, f"Undecided: {CAUSES[certification.invalid_reason]}."
    if test.state == "certified":
        return True, f"The certificate holds: the budget is shown to {asked}."
    if test.state == "refuted":
        return False, f"Refuted: the budget is shown not to {asked}. Run `whichfacts budget` again."
    if decision.verdict == "graph_unused":
        return False, "Undecided: the model now does as well with no context at all."
    if decision.cause != "close":
        return False, f"Undecided: {CAUSES[decision.cause]}."
    return False, (
        f"Too few questions: {test.n:,} neither show that the budget can {asked}, nor refute it. "
        f"At this rate, about {decision.problems_needed:,} would."
    )


def _changes(then: Certificate, now: Certificate) -> Iterator[str]:
    if now.model != then.model:
        yield f"the model, from {then.model} to {now.model}"
    elif then.served and now.served != then.served:
        yield f"the model that is served, from {listed(then.served)} to {listed(now.served)}"
    if changed := differences(then.decoding, now.decoding):
        yield f"the decoding ({', '.join(changed)})"
    if now.prompt != then.prompt:
        yield "the prompt's own wording"
    if abs(now.context_tokens - then.context_tokens) > NOTABLE * then.context_tokens:
        yield (
            f"the context's size, from {then.context_tokens:,.0f} tokens to "
            f"{now.context_tokens:,.0f}"
        )
