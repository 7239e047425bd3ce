"""Outputs that were made elsewhere, to be scored against their triples."""

from dataclasses import dataclass, replace
from pathlib import Path

from whichfacts.core.cells import text
from whichfacts.core.domain import Domain
from whichfacts.core.domain_files import domain_of, in_domain, load_domain
from whichfacts.core.facts import Problem
from whichfacts.core.sources import user_path
from whichfacts.core.triples import TRIPLES
from whichfacts.data.rows import row_reader, with_triples
from whichfacts.data.table import cell
from whichfacts.data.tables import read_table

TEXT = ("text", "output", "response", "completion", "prediction")
REFERENCE = ("reference",)


@dataclass(frozen=True)
class Output:
    """A text and the problem that it answers.

    Attributes:
        problem: Its id may be shared with other outputs, and its question may be empty.
        reference: The text to measure semantic distance to; empty if there is none.
        line: Where it stands in its file.
    """

    problem: Problem
    text: str
    reference: str
    line: int


def read_outputs(
    path: str | Path, domain: str | None = None, encoding: str | None = None
) -> tuple[list[Output], Domain]:
    """The rows of a file with `triples` and `text`, in order, and the domain to score them in."""
    table = read_table(user_path(path), [*TRIPLES, *TEXT], encoding=encoding)
    named = load_domain(domain or "general", encoding)
    read = row_reader(table, named, question_needed=False)
    triples, said = table.require("triples", TRIPLES), table.require("text", TEXT)
    reference = table.find(REFERENCE)
    outputs = []
    for number, values in table.rows:
        problem = with_triples(read(number, values), values[triples], table, number)
        outputs.append(Output(problem, text(values[said]), text(cell(values, reference)), number))
    if not outputs:
        raise table.empty("output")
    facts = (fact for output in outputs for fact in output.problem.facts)
    chosen = named if domain else domain_of(facts)
    return [replace(o, problem=in_domain(o.problem, chosen)) for o in outputs], chosen
