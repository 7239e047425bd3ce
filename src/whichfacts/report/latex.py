"""Tables as LaTeX for a paper. They need only booktabs and graphicx."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from textwrap import wrap

from whichfacts.report.blocks import MINUS, Cell, Column, Table, is_prose, written

ROWS_ON_A_PAGE = 24
LETTERS_ON_A_LINE = 62
"""What a column of three inches holds in small type."""

_HEAD, _PROSE = 12, 32  # the letters on a line of a heading, and of a cell of prose
_MATH = {
    **{MINUS: "-", "<": "<", ">": ">", "|": "|", "≤": r"\leq", "≥": r"\geq", "≈": r"\approx"},
    **{"\N{MULTIPLICATION SIGN}": r"\times", "±": r"\pm", "→": r"\rightarrow", "·": r"\cdot"},
}
_ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{character: f"${symbol}$" for character, symbol in _MATH.items()},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    # At the start of a row, these would be read as arguments of the line break before it.
    **{"[": "{[}", "]": "{]}", "*": "{*}"},
    **{"\N{EN DASH}": "--", "\N{EM DASH}": "---", "…": r"\dots{}", '"': "''", "`": "{`}"},
    **dict.fromkeys("\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}", "'"),
    **{"“": "``", "”": "''", "ß": r"\ss{}", "ø": r"\o{}", "ł": r"\l{}", "°": r"$^\circ$"},
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
for _name in _GREEK.split():
    _case = "SMALL" if _name.islower() else "CAPITAL"
    _letter = unicodedata.lookup(f"GREEK {_case} LETTER {_name.upper().replace('MBD', 'MD')}")
    _ESCAPES[_letter] = f"$\\{_name}$"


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
            *(
                r"\begin{table}[htbp]",
                r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
                caption,
            ),
            r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(tabular + "}", r"\end{table}"),
        ]
    return "\n".join(lines) + "\n"


def _tabulars(table: Table) -> Iterator[str]:
    for group in _column_groups(table):
        alignment = "".join(_alignment(table, at) for at in group)
        head = _row(
            _stacked(wrap(table.columns[at].name, _HEAD), table.columns[at]) for at in group
        )
        rows = [_row(_cell(row[at], table.columns[at]) for at in group) for row in table.rows]
        per_page = ROWS_ON_A_PAGE // (3 if "p{" in alignment else 1)
        for start in range(0, len(rows), per_page):
            opening = rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule"
            yield "\n".join(
                [*opening, *rows[start : start + per_page], r"\bottomrule", r"\end{tabular}"]
            )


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


def escaped(text: str) -> str:
    """`text` in ASCII that typesets as it reads. A character that pdfLaTeX lacks shows its code."""
    return "".join(map(_character, " ".join(unicodedata.normalize("NFKC", text).split())))


def _character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isascii() and character.isprintable():
        return character
    parts = unicodedata.normalize("NFD", character)
    if parts[0].isascii() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def _alignment(table: Table, at: int) -> str:
    if table.columns[at].kind != "text":
        return "r"
    return "p{4cm}" if any(is_prose(row[at]) for row in table.rows) else "l"


def _cell(cell: Cell, column: Column) -> str:
    return _stacked(written(cell, column), column)


def _stacked(lines: Iterable[str], column: Column) -> str:
    """An interval stands below its value, and a long heading on several lines."""
    if len(parts := [escaped(line) for line in lines if line]) < 2:
        return "".join(parts)
    side, body = "l" if column.kind == "text" else "r", r"\\".join(parts)
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{body}\end{{tabular}}"


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"
