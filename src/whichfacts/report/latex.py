"""Tables as LaTeX for a paper. They compile under pdfLaTeX with booktabs, graphicx and longtable."""

import unicodedata

from whichfacts.analysis.result import Cell, Column, Table
from whichfacts.report.cells import MINUS, written

ROWS_ON_A_PAGE = 40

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
    """A float that shrinks to the line's width if it must; a `longtable` if it fills a page."""
    alignment = "".join("l" if column.kind == "text" else "r" for column in table.columns)
    caption = rf"\caption{{{escaped(f'{table.title}. {table.caption}')}}}\label{{tab:{table.id}}}"
    head = [r"\toprule", _row([escaped(column.name) for column in table.columns]), r"\midrule"]
    rows = [_row(list(map(_cell, row, table.columns))) for row in table.rows]
    if len(rows) > ROWS_ON_A_PAGE:
        lines = [
            rf"{{\tiny\setlength{{\tabcolsep}}{{3pt}}\begin{{longtable}}{{{alignment}}}",
            *(caption + r" \\", *head, r"\endfirsthead", *head, r"\endhead"),
            *(*rows, r"\bottomrule", r"\end{longtable}}"),
        ]
    else:
        lines = [
            *(r"\begin{table}", r"\centering\small", caption),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{alignment}}}", *head, *rows, r"\bottomrule"),
            *(r"\end{tabular}}", r"\end{table}"),
        ]
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx,longtable}", *lines, ""])


def escaped(text: str) -> str:
    """`text` in ASCII that typesets as it reads. A character that pdfLaTeX lacks shows its code."""
    return "".join(map(_character, " ".join(unicodedata.normalize("NFKC", text).split())))


def _character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isascii() and character.isprintable():
        return character
    letter, *marks = unicodedata.normalize("NFD", character)
    if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def _cell(cell: Cell, column: Column) -> str:
    return escaped(" ".join(written(cell, column)))


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
