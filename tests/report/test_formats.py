import csv
import io
import json
import shutil
import subprocess
import xml.etree.ElementTree as ET
from dataclasses import replace
from math import inf, nan

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated import simulate

from whichfacts.core.files import inert
from whichfacts.core.stats import Estimate
from whichfacts.report.blocks import Band, Chart, Column, Panel, Series, Table, written
from whichfacts.report.charts import figure_file, plots
from whichfacts.report.latex import escaped, table_latex
from whichfacts.report.page import embed
from whichfacts.report.result import trials_csv
from whichfacts.report.wording import aligned

AWKWARD = r"50% & $x_1^2$ #1 {a} ~ \input{b} <i> |α| Δ ≤ é Li₂O 电池"


def chart(*estimates, kind="line", name="one", log_x=False):
    xs = [2**i if kind == "line" else f"row {i}" for i in range(len(estimates))]
    series = (
        Series(name, tuple(zip(xs, estimates, strict=True))),
        Series("other", ((xs[0], estimates[0]),)),
    )
    floor = Band("noise floor", Estimate(0.2, 0.1, 0.3, 9))
    return Chart(
        "c", "Title", "", (Panel("model", kind, "k", "distance", series, (floor,), log_x),)
    )


@pytest.mark.parametrize(
    ("cell", "column", "expected"),
    [
        (Estimate(0.25, -0.1, 0.5, 9), Column("", "signed", 2), ("+0.25", "[−0.10, +0.50]")),
        (Estimate(0.25, n=1), Column(""), ("0.250", "")),
        (-0.0001, Column("", digits=2), ("0.00", "")),
        (0.0001, Column("", "p"), ("<0.001", "")),
        (0.256, Column("", "percent"), ("26%", "")),
        (24000, Column("", "count"), ("24,000", "")),
        ("-1", Column(""), ("-1", "")),
        *((undefined, Column(""), ("–", "")) for undefined in (None, nan, inf, Estimate())),
    ],
)
def test_a_cell_is_written_as_its_column_says(cell, column, expected):
    assert written(cell, column) == expected


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1"])
def test_text_that_would_run_as_a_formula_is_marked_as_text(text):
    assert inert(text) == "'" + text


def test_trials_csv_keeps_text_whole_and_inert_and_leaves_undefined_scores_empty():
    plain = 'a "quoted", two-line\nanswer\rof 电池'
    subjects = {"=model": lambda problem, facts, rng: "=HYPERLINK(1)" if facts else plain}
    trials = simulate(subjects, ["none", "full"], problems=1, replicates=1)
    text = trials_csv(trials)
    full, none = csv.DictReader(io.StringIO(text, newline=""))
    assert (full["model"], full["output"], none["output"]) == ("'=model", "'=HYPERLINK(1)", plain)
    assert (none["trr"], none["trr_ref"], none["n_facts"]) == ("", "0", "0")
    assert trials_csv(replace(trials, table=trials.table[::-1])) == text


@given(st.text(st.sampled_from("</script><!--&\"'\\\u2028")))
def test_embedded_data_survives_and_cannot_end_its_element(text):
    assert json.loads(embed([text])) == [text]
    assert "<" not in embed([text])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e5, 1e5), min_size=1, max_size=9), st.booleans())
def test_every_value_lies_within_an_axis_that_has_ticks(values, log_x):
    (plot,) = plots(chart(*map(Estimate, values), log_x=log_x))
    assert all(plot.values.low < value < plot.values.high for value in values)
    for scale in (plot.values, plot.positions):
        assert 1 <= len(scale.ticks) == len(set(scale.labels))
        assert all(scale.low - 1e-9 <= tick <= scale.high + 1e-9 for tick in scale.ticks)


def test_an_enormous_interval_runs_off_the_axis_and_an_undefined_point_is_left_out():
    (plot,) = plots(chart(Estimate(0.5, -90, 90), Estimate(), Estimate(1, 0.9, 1.1)))
    assert -1 < plot.values.low < 0 and 1.1 < plot.values.high < 2
    assert [x for x, _ in plot.panel.series[0].points] == [1, 4]
    assert plots(chart(Estimate())) == []


@pytest.mark.parametrize("kind", ["line", "dots"])
def test_an_exported_figure_shows_labels_as_text_and_is_reproducible(kind):
    name = r"_$\broken{$ <b>"
    hostile = plots(chart(Estimate(0.5), kind=kind, name="a\x00\x1b\ud800 & 电池"))
    assert "a    & 电池" in set(ET.fromstring(figure_file(hostile, "svg")).itertext())
    drawn = plots(chart(Estimate(0.5, 0.4, 0.6), Estimate(0.3), kind=kind, name=name))
    assert {name, "noise floor", "model", "distance"} <= set(
        ET.fromstring(figure_file(drawn, "svg")).itertext()
    )
    assert figure_file(drawn, "pdf") == figure_file(drawn, "pdf")


def test_latex_escapes_every_special_character():
    assert escaped(AWKWARD.removesuffix("电池")) == (
        r"50\% \& \$x\_1{\textasciicircum}2\$ \#1 \{a\} {\textasciitilde} "
        r"{\textbackslash}input\{b\} \ensuremath{<}i\ensuremath{>} $|$\ensuremath{\alpha}$|$ "
        r"\ensuremath{\Delta} \ensuremath{\leq} \'e Li2O"
    )


def test_latex_keeps_other_scripts_for_the_engines_that_have_them_and_never_a_control_character():
    assert escaped("电池") == r"{\ifdefined\Umathcode 电池\else{[}U+7535{]}{[}U+6C60{]}\fi}"
    assert escaped("a\x00\u202e\ud800") == "a{[}U+0000{]}{[}U+202E{]}{[}U+D800{]}"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_short_and_long_tables_compile(tmp_path):
    columns = (Column(AWKWARD, "text"), Column("Δ", "signed", group=AWKWARD))
    starts = ["[1]", "*", "\n\n", *map(chr, range(0x80))]
    rows = tuple((start + AWKWARD, Estimate(-0.5, -1, 0, 9)) for start in starts)
    tables = (Table(f"t_{n}", AWKWARD, AWKWARD, columns, rows[:n]) for n in (3, len(rows)))
    floats = (table_latex(table, table.id) for table in tables)
    packages = r"\usepackage{booktabs,graphicx,longtable}"
    preamble = rf"\documentclass[twocolumn]{{article}}{packages}\begin{{document}}"
    characters = map(escaped, map(chr, [*range(0x500), *range(0x2000, 0x2300)]))
    source = "\n".join([preamble, *characters, *floats, r"\end{document}"])
    (tmp_path / "paper.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout


def test_a_text_table_aligns_by_width_on_screen_and_keeps_each_row_whole_and_inert():
    long = "word " * 60 + "end"
    rows = [("电池", "1", "[bold]a\x1b[2J :smile:"), ("b", "22", long)]
    assert aligned(rows, ("name", "n", "note"), right=[1]).splitlines() == [
        "name   n  note",
        "电池   1  [bold]a [2J :smile:",
        f"b     22  {long}",
    ]
