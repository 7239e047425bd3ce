"""Tables as LaTeX for a paper. They need booktabs and graphicx, and long ones longtable."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby
from textwrap import wrap

from pylatexenc.latexencode import (
    RULE_DICT,
    RULE_REGEX,
    UnicodeToLatexConversionRule,
    UnicodeToLatexEncoder,
)

from whichfacts.report.blocks import Cell, Column, Table, written

ROWS_ON_A_PAGE = 60
LETTERS_ON_A_LINE = 62
"""What a column of three inches holds in small type."""

_HEAD, _PROSE = 12, 32  # the letters on a line of a heading, and of a cell of prose

# The widest and the tallest that a float's table may be. A larger one is scaled down.
_FITTED = (
    r"\resizebox*{!}{\ifdim\totalheight>.8\textheight.8\textheight\else\totalheight\fi}{%",
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
)

_BEYOND_PDFLATEX = re.compile(
    r"(?:[«»ÐÞðþĄąĐđĘęĮįŊŋŲų]|[^ -~¡-žΑ-ΡΣ-ώ‐–—‘’“”†‡•‰′⁄€←-↓↔⇒⇔∂∈∑−√∞≈≠≡≤≥])+"  # noqa: RUF001
)
"""Characters for which LaTeX has no command, or only one that needs a package or another font."""

# At the start of a row, `[` and `*` would be arguments of the line break before it. In the default
# font, `|` is a dash and `` ` `` joins with `!` and `?`.
_GUARDED = {ord(character): f"{{{character}}}" for character in "[]*`"} | {ord("|"): "$|$"}


def table_latex(table: Table, name: str) -> str:
    """One float, which is as wide as the page if a column is too narrow. Its label is `tab:name`.

    A table that no page can hold is a `longtable`, unless it is one of the paper's.
    """
    caption = rf"\caption{{{escaped(table.title)}. {escaped(table.caption)}}}\label{{tab:{name}}}"
    alignment = "".join("l" if column.kind == "text" else "r" for column in table.columns)
    head = [r"\toprule", *_headings(table.columns), r"\midrule"]
    is_long = len(table.rows) > ROWS_ON_A_PAGE and not table.paper
    stacked = is_long or len(table.rows) <= ROWS_ON_A_PAGE // 3
    rows = [
        _row(_cell(cell, column, stacked) for cell, column in zip(row, table.columns, strict=True))
        for row in table.rows
    ]
    if is_long:
        size = r"\tiny" if _letters(table) > 2 * LETTERS_ON_A_LINE else r"\scriptsize"
        lines = [
            r"% Needs \usepackage{booktabs,longtable}. It takes pages of its own in two columns.",
            r"\let\columnsback\relax",
            r"\csname if@twocolumn\endcsname\onecolumn\let\columnsback\twocolumn\fi",
            rf"{{{size}\setlength{{\tabcolsep}}{{3pt}}",
            rf"\begin{{longtable}}{{{alignment}}}",
            *(caption + r"\\", *head, r"\endfirsthead", *head, r"\endhead", *rows),
            *(r"\bottomrule", r"\end{longtable}}\columnsback"),
        ]
    else:
        float_ = "table*" if _letters(table) > LETTERS_ON_A_LINE else "table"
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            rf"\begin{{{float_}}}[tp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            *(caption + r"\smallskip", *_FITTED),
            rf"\begin{{tabular}}{{{alignment}}}",
            *(*head, *rows, r"\bottomrule", r"\end{tabular}}}"),
            rf"\end{{{float_}}}",
        ]
    return "\n".join(lines) + "\n"


def _letters(table: Table) -> int:
    """About how wide the table is."""
    total = 0
    for at, column in enumerate(table.columns):
        lines = [part for row in table.rows for part in written(row[at], column)]
        total += 1 + min(max(map(len, [*lines, *wrap(column.name, _HEAD)]), default=0), _PROSE)
    return total


def _headings(columns: Sequence[Column]) -> list[str]:
    names = _row(_stacked(wrap(column.name, _HEAD), column) for column in columns)
    if not any(column.group for column in columns):
        return [names]
    spans, rules, first = [], "", 1
    for group, members in groupby(column.group for column in columns):
        size = len(list(members))
        spans.append(rf"\multicolumn{{{size}}}{{c}}{{{escaped(group)}}}")
        if group:
            rules += rf"\cmidrule(lr){{{first}-{first + size - 1}}}"
        first += size
    return [_row(spans), rules, names]


def _cell(cell: Cell, column: Column, stacked: bool) -> str:
    """Prose is wrapped. An interval stands below its value if `stacked`, and else beside it."""
    value, interval = written(cell, column)
    if isinstance(cell, str):
        return _stacked(wrap(cell, _PROSE, break_long_words=False), column)
    return _stacked([value, interval] if stacked else [f"{value} {interval}"], column)


def _stacked(lines: Iterable[str], column: Column) -> str:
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
