"""From a `DataSpec` to a `Corpus`."""

from pathlib import Path

from whichfacts.core.corpus import Corpus
from whichfacts.data import problems as shapes
from whichfacts.data.domain_files import load_domain
from whichfacts.data.sources import user_path
from whichfacts.data.spec import DataSpec
from whichfacts.data.tables import read_table
from whichfacts.data.triples import TRIPLES

DEMO = Path(__file__).with_name("demo.csv")


def load_corpus(spec: DataSpec) -> Corpus:
    """The problems that `spec` names."""
    if spec.data == "demo":
        table, origin = read_table(DEMO), {"source": "demo", "authorship": "model-written"}
    else:
        table = read_table(path := user_path(spec.data))
        origin = {"source": str(path)}
    if table.find(TRIPLES) is not None:
        domain = load_domain(spec.domain or "general")
        problems, notes = shapes.identified(table, shapes.carrying_triples(table, domain))
        if not spec.domain:
            domain = shapes.domain_of(fact for problem in problems for fact in problem.facts)
        problems = [shapes.in_domain(problem, domain) for problem in problems]
    else:
        domain = load_domain(spec.domain or "battery")
        if not shapes.field_columns(table, domain):
            raise table.lacks(f"field of the {domain.name} domain", "Give a domain file.")
        problems, notes = shapes.identified(table, shapes.from_fields(table, domain))
    return Corpus(tuple(problems), domain, origin, (*table.notes, *notes))
