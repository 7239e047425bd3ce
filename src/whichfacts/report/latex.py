"""Tables as LaTeX for a paper. They need only booktabs and graphicx."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from textwrap import wrap

from pylatexenc.latexencode import (
    RULE_DICT,
    RULE_REGEX,
    UnicodeToLatexConversionRule,
    UnicodeToLatexEncoder,
)

from whichfacts.report.blocks import Column, Table, is_prose, written

ROWS_ON_A_PAGE = 24
LETTERS_ON_A_LINE = 62
"""What a column of three inches holds in small type."""

_HEAD, _PROSE = 12, 32  # the letters on a line of a heading, and of a cell of prose

_BEYOND_PDFLATEX = re.compile(
    r"(?:[«»ÐÞðþĄąĐđĘęĮįŊŋŲų]|[^ -~¡-žΑ-ΡΣ-ώ‐–—‘’“”†‡•‰′⁄€←-↓↔⇒⇔∂∈∑−√∞≈≠≡≤≥])+"  # noqa: RUF001
)
"""Characters for which LaTeX has no command, or only one that needs a package or another font."""

# At the start of a row, `[` and `*` would be arguments of the line break before it. In the default
# font, `|` is a dash and `` ` `` joins with `!` and `?`.
_GUARDED = {ord(character): f"{{{character}}}" for character in "[]*`"} | {ord("|"): "$|$"}


def table_latex(table: Table) -> str:
    """Floats that fit a column: a wide or a long table goes on in further ones."""
    title = escaped(table.title)
    captions = chain(
        [rf"\caption{{{title}. {escaped(table.caption)}}}\label{{tab:{table.id}}}"],
        repeat(rf"\addtocounter{{table}}{{-1}}\caption[]{{{title} (continued).}}"),
    )
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for tabular, caption in zip(_tabulars(table), captions, strict=False):
        lines += [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            caption,
            r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            tabular + "}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _tabulars(table: Table) -> Iterator[str]:
    for group in _column_groups(table):
        alignment = "".join(_alignment(table, at) for at in group)
        columns = {at: table.columns[at] for at in group}
        head = _row(_stacked(wrap(c.name, _HEAD), c) for c in columns.values())
        rows = [
            _row(_stacked(written(row[at], c), c) for at, c in columns.items())
            for row in table.rows
        ]
        per_page = ROWS_ON_A_PAGE // (3 if "p{" in alignment else 1)
        for start in range(0, len(rows), per_page):
            opening = rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule"
            closing = r"\bottomrule", r"\end{tabular}"
            yield "\n".join([*opening, *rows[start : start + per_page], *closing])


def _column_groups(table: Table) -> Iterator[list[int]]:
    """As many columns as fit a line, each time after those that tell the rows apart."""
    every = range(len(table.columns))
    naming = next((n for n in every if len({row[:n] for row in table.rows}) == len(table.rows)), 1)
    keys, group = list(every[:naming]), list[int]()
    for at in every[naming:]:
        if group and sum(_letters(table, i) + 1 for i in (*keys, *group, at)) > LETTERS_ON_A_LINE:
            yield keys + group
            group = []
        group.append(at)
    yield keys + group


def _letters(table: Table, at: int) -> int:
    column = table.columns[at]
    lines = [part for row in table.rows for part in written(row[at], column)]
    return min(max(map(len, [*lines, *wrap(column.name, _HEAD)]), default=0), _PROSE)


def _alignment(table: Table, at: int) -> str:
    if table.columns[at].kind != "text":
        return "r"
    return "p{4cm}" if any(is_prose(row[at]) for row in table.rows) else "l"


def _stacked(lines: Iterable[str], column: Column) -> str:
    """An interval stands below its value, and a long heading on several lines."""
    parts = [escaped(line) for line in lines if line]
    if len(parts) < 2:
        return "".join(parts)
    side, body = "l" if column.kind == "text" else "r", r"\\".join(parts)
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{body}\end{{tabular}}"


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def escaped(text: str) -> str:
    """LaTeX that typesets as `text` reads."""
    rules = [
        UnicodeToLatexConversionRule(RULE_REGEX, [(_BEYOND_PDFLATEX, _itself_or_its_codes)]),
        UnicodeToLatexConversionRule(RULE_DICT, _GUARDED),
        "defaults",
    ]
    encoder = UnicodeToLatexEncoder(conversion_rules=rules)
    return str(encoder.unicode_to_latex(" ".join(unicodedata.normalize("NFKC", text).split())))


def _itself_or_its_codes(match: re.Match[str]) -> str:
    """XeLaTeX and LuaLaTeX, which have `Umathcode`, get the text. pdfLaTeX would stop at it."""
    codes = "".join(f"{{[}}U+{ord(character):04X}{{]}}" for character in match[0])
    return rf"\ifdefined\Umathcode {match[0]}\else{codes}\fi" if match[0].isprintable() else codes
