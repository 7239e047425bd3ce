"""Which problems to load."""

from dataclasses import dataclass

from whichfacts.core.errors import InputError, one_of, whole_number

DEFAULT_DATA = "matter2mech/battery-science-problems"
DEFAULT_HOPS = 2
DEFAULT_MAX_FACTS = 32


@dataclass(frozen=True)
class DataSpec:
    """The data parameters that every task and command shares.

    Attributes:
        data: A file, a hub dataset id, or `demo`. With `graph`, it holds the questions.
        graph: One large graph, from which each question's neighbourhood is extracted.
        domain: A domain file, or the name of a built-in one. Chosen from the data if not given.
        hops: How far a neighbourhood reaches from the question's entities.
        max_facts: How many facts a neighbourhood may have.
        extract: The selector that chooses a neighbourhood's facts, in place of a blind walk.
        split: The split of a hub dataset, or the sheet of a workbook.
        revision: The branch, tag or commit of a hub dataset.
        encoding: That of every text file among these. By default it is told from each file.
        chunks: How many of the text chunks that a neighbourhood's facts came from are added to it.
        skip_bad_rows: Whether a row that cannot be read is left out, with a note.
    """

    data: str = DEFAULT_DATA
    graph: str | None = None
    domain: str | None = None
    hops: int | None = None
    max_facts: int | None = None
    split: str | None = None
    revision: str | None = None
    encoding: str | None = None
    extract: str | None = None
    chunks: int | None = None
    skip_bad_rows: bool = False

    def __post_init__(self) -> None:
        # Inspect reads `-T` values as YAML: `split=2024` is a number, and `data=a,b.csv` a list.
        for name, value in vars(self).items():
            if value is None:
                continue
            if name == "skip_bad_rows":
                object.__setattr__(self, name, one_of(name, value, ("true", "false")) == "true")
            elif name in ("hops", "max_facts", "chunks"):
                object.__setattr__(self, name, whole_number(name, value))
            else:
                parts = value if isinstance(value, list) else [value]
                object.__setattr__(self, name, ",".join(map(str, parts)))
        try:
            "text".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"Unknown encoding {self.encoding!r}. Give a name that Python knows, such as "
                "utf-8, cp1252, cp1250, gbk or shift_jis."
            ) from None
