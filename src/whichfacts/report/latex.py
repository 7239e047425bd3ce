"""Tables as LaTeX for a paper. They need only booktabs and graphicx."""

import unicodedata

from whichfacts.report.exhibits import Cell, Column, Table
from whichfacts.report.numerals import MINUS, is_prose, written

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
    """A float for each page of rows, which shrinks to the line's width if it must."""
    alignment = "".join(_alignment(table, at) for at in range(len(table.columns)))
    head = _row([escaped(column.name) for column in table.columns])
    rows = [_row(list(map(_cell, row, table.columns))) for row in table.rows]
    title = escaped(table.title)
    first = rf"\caption{{{title}. {escaped(table.caption)}}}\label{{tab:{table.id}}}"
    continued = rf"\addtocounter{{table}}{{-1}}\caption[]{{{title} (continued).}}"
    per_page = ROWS_ON_A_PAGE // (2 if "p{" in alignment else 1)
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for start in range(0, len(rows), per_page):
        lines += [
            *(r"\begin{table}[htbp]", r"\centering\small", continued if start else first),
            r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule"),
            *rows[start : start + per_page],
            *(r"\bottomrule", r"\end{tabular}}", r"\end{table}"),
        ]
    return "\n".join(lines) + "\n"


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
    return "p{8cm}" if any(is_prose(row[at]) for row in table.rows) else "l"


def _cell(cell: Cell, column: Column) -> str:
    return escaped(" ".join(written(cell, column)))


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
