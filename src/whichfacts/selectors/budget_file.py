"""`budget.json`: all that it takes to prune as a search did, and what that search showed."""

import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import Any, Self

from whichfacts.core import upgrade
from whichfacts.core.conditions import Budget
from whichfacts.core.domain import Domain, Relation, Role, domain_of, in_domain
from whichfacts.core.errors import InputError, NotApplicable
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.files import is_remote, read_bytes, user_path
from whichfacts.core.hashing import digest
from whichfacts.core.items import check_size, parse_triple, with_facts
from whichfacts.core.prompts import line
from whichfacts.core.regions import Layout, Region
from whichfacts.selectors.learned import Learned
from whichfacts.selectors.select import kept, pruned

KIND = "whichfacts budget"

RULES = 1
"""Raise it when a default selector, or the cutting of a prompt, would choose otherwise."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pruner:
    """A selector at a size, with everything else that its choice depends on.

    Attributes:
        selector: None leaves the choice to `pruned`.
        domain: None leaves it to the facts.
        layout: None if it was certified on lists of facts, and not on recorded prompts.
        needs_entities: Whether its choices rest on entities that came with the questions.
    """

    selector: str | Learned | None
    budget: Budget
    verbalizer: str = "plain"
    domain: Domain | None = None
    layout: Layout | None = None
    needs_entities: bool = False

    def keep(self, question: str, facts: Sequence[Fact], entities: Sequence[str]) -> list[Fact]:
        """What stays of `facts`, each with its index among them as its slot."""
        check_size(facts)
        domain = self.domain or domain_of(facts)
        asked = with_facts(Problem("", question, (), anchors=tuple(entities)), tuple(facts))
        return pruned(in_domain(asked, domain), self.selector, self.budget, domain, self.verbalizer)

    def probe(self) -> str:
        """A digest of its choices on made-up problems, which a changed selector would alter."""
        assert self.selector and self.domain
        choices: list[object] = [RULES]
        sizes = Budget(1), Budget(3), Budget(40, in_tokens=True), Budget(90, in_tokens=True)
        for question, facts, size in product(_PROBE_QUESTIONS, _PROBE_CONTEXTS, sizes):
            with suppress(NotApplicable):
                problem = Problem("", question, facts)
                chosen = kept(problem, self.selector, size, self.domain, self.verbalizer)
                choices.append([line(fact, self.verbalizer) for fact in chosen])
        return digest(choices)


@dataclass(frozen=True)
class Certificate:
    """What was shown, of which model, prompt and data.

    Attributes:
        served: The names that the provider gave the model.
        loss: It, `loss_bound` and `max_loss` are in points of `metric`, on `n` problems.
        prompt: A digest of what the prompts usually say apart from their facts and question.
        template: The study's, where the problems have no messages of their own.
        context_tokens: The mean size of the whole context.
    """

    model: str
    served: list[str]
    date: str
    data: str
    data_digest: str
    n: int
    metric: str
    loss: float
    loss_bound: float
    confidence: float
    max_loss: float | None
    margin: float | None
    context_tokens: float
    token_saving: float
    prompt: str
    template: str | None = None
    decoding: Mapping[str, Any] = field(default_factory=dict)
    judge: str | None = None
    encoder: str | None = None


@dataclass(frozen=True)
class BudgetFile:
    """The content of one. `probe` is what its pruner's was when it was written."""

    pruner: Pruner
    certificate: Certificate
    probe: str

    def to_json(self) -> dict[str, Any]:
        """The form that `from_json` reads."""
        pruner = self.pruner
        assert pruner.domain
        learned = pruner.selector if isinstance(pruner.selector, Learned) else None
        return {
            "kind": KIND,
            **upgrade.BUDGET.stamp,
            "selector": "learned" if learned else pruner.selector,
            "tokens" if pruner.budget.in_tokens else "k": pruner.budget.size,
            "certificate": asdict(self.certificate),
            "verbalizer": pruner.verbalizer,
            "needs_entities": pruner.needs_entities,
            "roles": {own.label: own.role for own in pruner.domain.relations},
            "boosts": {name: role.boost for name, role in pruner.domain.roles.items()},
            "layout": pruner.layout and asdict(pruner.layout),
            "probe": self.probe,
            "learned": learned and learned.to_json(),
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """A missing or mistyped part raises an error."""
        domain = Domain(
            "certified",
            "",
            relations=tuple(Relation(*pair) for pair in record["roles"].items()),
            roles={name: Role(float(boost)) for name, boost in record["boosts"].items()},
        )
        layout = record["layout"]
        if layout:
            regions = (Region(**own | {"forms": tuple(own["forms"])}) for own in layout["regions"])
            layout = Layout(tuple(layout["finders"]), tuple(regions))
        pruner = Pruner(
            str(record["selector"]),
            Budget.of(record.get("k"), record.get("tokens")),
            record["verbalizer"],
            domain,
            layout,
            record["needs_entities"],
        )
        if record["learned"]:
            learned = upgrade.SELECTOR.read(record["learned"], "Its selector")
            pruner = replace(pruner, selector=Learned.from_json(learned))
        return cls(pruner, Certificate(**record["certificate"]), record["probe"])


def read_budget(path: str | Path) -> BudgetFile:
    """A local file as it is now, or what a URL held when it was first read."""
    try:
        content = _fetched(str(path)) if is_remote(path) else user_path(path).read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read the budget {path}: {error.strerror or error}. `whichfacts budget` "
            "writes one into its folder."
        ) from None
    return _parsed(content, str(path))


_fetched = cache(read_bytes)


@lru_cache(maxsize=16)
def _parsed(content: bytes, path: str) -> BudgetFile:
    try:
        record = json.loads(content)
        if not isinstance(record, dict) or record.get("kind") != KIND:
            raise InputError(f"{path} is not a budget. `whichfacts budget` writes one.")
        stored = BudgetFile.from_json(upgrade.BUDGET.read(record, path))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is damaged: {cause}. `whichfacts report` writes it anew."
        ) from None
    if stored.pruner.probe() != stored.probe:
        logger.warning(
            "%s was certified with a selector that chose otherwise than it does in this release. "
            "Run `whichfacts check` on it, or install the release that wrote it.",
            path,
        )
    return stored


_PROBE_QUESTIONS = (
    "Where was the founder of the Marlow Mill born?",
    "When did the river flood, and what closed afterwards?",
)
_PROBE_CONTEXTS = (
    tuple(
        parse_triple(triple, 1)
        for triple in (
            "Marlow Mill | stands on | river Esk",
            "river Esk | flooded in | 1912",
            "Marlow Mill | founded by | Ida Marlow",
            "Ida Marlow | spouse | Tom Reed",
            "Tom Reed | place of birth | Leeds",
            "Ida Marlow | place of birth | Whitby",
            "Marlow Mill | closed in | 1913",
            "Whitby | lies on | river Esk",
        )
    ),
    (
        Fact.passage("The Esk runs for 45 km. It flooded in 1912. Salmon swim up it.", "Esk"),
        Fact.passage("Tom Reed, born in Leeds, kept bees. He married Ida Marlow.", "Tom Reed"),
        Fact.passage("Dr. Ida Marlow built a mill in 1880. The flood closed it.", "Marlow Mill"),
        Fact.passage("She was a miller from Whitby. Her works:\n- a mill\n- a weir", "Ida Marlow"),
    ),
)
