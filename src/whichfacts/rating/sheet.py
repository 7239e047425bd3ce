"""A blind sheet: problems drawn at random, and each one's outputs under shuffled letters."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from string import ascii_uppercase

from whichfacts.analysis.ratings import by_context
from whichfacts.core.errors import InputError, unknown
from whichfacts.core.facts import Problem
from whichfacts.core.hashing import digest, rng_for
from whichfacts.core.prompts import plain
from whichfacts.core.trials import Trials

FORMAT = 1
MOST_CONDITIONS = 8
FACTS_IN_A_ROW = 8  # a spreadsheet's row can only be so tall


@dataclass(frozen=True)
class Row:
    """A row of a sheet. The rater sees `example`, `part` and `text`; the rest is the key.

    Attributes:
        part: `Problem`, `Evidence`, a letter, or two letters as in `A vs B`.
        conditions: Those of the letters in `part`.
        outputs: As in `Rating`.
    """

    example: int
    part: str
    text: str
    model: str
    problem: str
    replicate: int
    conditions: tuple[str, ...]
    outputs: str


@dataclass(frozen=True)
class Sheet:
    """The rows of a sheet, each under a code that names the format, the sheet and the row."""

    rows: tuple[Row, ...]

    @cached_property
    def id(self) -> str:
        """Identifies the sheet together with its key."""
        return digest([vars(row) for row in self.rows])[:8]

    @property
    def items(self) -> dict[str, Row]:
        """The rows, by their codes."""
        return {f"v{FORMAT}-{self.id}-{n:03}": row for n, row in enumerate(self.rows, 1)}


def draw_sheet(
    trials: Trials,
    *,
    problems: int,
    conditions: Sequence[str] = (),
    models: Sequence[str] = (),
    seed: int = 0,
) -> Sheet:
    """An example for each model and each of up to `problems` problems, all in random order.

    A problem can be drawn when every model has an `ok` output for it in every condition.
    """
    table = trials.table
    run = list(table["condition"].unique())
    top = "targeted" if "targeted" in run and "keep:semantic:8" not in run else "keep:semantic:8"
    conditions = sorted(
        _among("condition", conditions or ("none", top, "full"), run), key=by_context
    )
    if not 2 <= len(conditions) <= MOST_CONDITIONS:
        raise InputError(
            f"Give --condition from 2 to {MOST_CONDITIONS} times, each a different one."
        )
    studied = list(table["model"].unique())
    models = _among("model", models or studied, studied)
    usable = table[(table["status"] == "ok") & table["condition"].isin(conditions)]
    outputs: dict[tuple[str, str, int], dict[str, str]] = defaultdict(dict)
    for t in usable.to_dict("records"):
        outputs[t["model"], t["problem"], int(t["replicate"])][t["condition"]] = t["output"]
    first: dict[tuple[str, str], int] = {}
    for model, problem, replicate in sorted(outputs):
        if len(outputs[model, problem, replicate]) == len(conditions):
            first.setdefault((model, problem), replicate)
    ids = [id_ for id_ in sorted(trials.problems) if all((m, id_) in first for m in models)]
    if not ids:
        raise InputError(
            f"No problem has a usable output in each of {', '.join(conditions)} from each of "
            f"{', '.join(models)}. Choose others with --condition or --model."
        )
    rng = rng_for("rating", seed, conditions, ids)
    examples = [(m, id_) for id_ in rng.sample(ids, min(problems, len(ids))) for m in models]
    rng.shuffle(examples)
    rows: list[Row] = []
    for number, (model, id_) in enumerate(examples, 1):
        replicate = first[model, id_]
        texts = outputs[model, id_, replicate]
        shuffled = {c: texts[c] for c in rng.sample(conditions, len(conditions))}
        for part, text, about in _parts(trials.problems[id_], shuffled):
            rated = digest([texts[condition] for condition in sorted(about, key=by_context)[::-1]])
            rows.append(Row(number, part, text, model, id_, replicate, about, rated))
    return Sheet(tuple(rows))


def _parts(problem: Problem, outputs: dict[str, str]) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Every output stands under the same evidence, and every pair is asked about alike."""
    yield "Problem", problem.question, ()
    facts = [f"{fact.slot + 1}. {plain(fact)}" for fact in problem.facts]
    for start in range(0, len(facts), FACTS_IN_A_ROW):
        yield "Evidence", "\n".join(facts[start : start + FACTS_IN_A_ROW]), ()
    letters = dict(zip(ascii_uppercase, outputs, strict=False))
    for letter, condition in letters.items():
        yield letter, outputs[condition].strip(), (condition,)
    for a, b in combinations(letters, 2):
        yield f"{a} vs {b}", f"Which is better: {a}, {b}, or same?", (letters[a], letters[b])


def _among(what: str, wanted: Sequence[str], present: Sequence[str]) -> list[str]:
    for name in wanted:
        if name not in present:
            raise InputError(f"{unknown(what, name, present)} Name those to rate with --{what}.")
    return sorted(set(wanted))
