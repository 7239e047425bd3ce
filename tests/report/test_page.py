"""report.html in a real browser."""

import re
from dataclasses import replace
from io import BytesIO
from itertools import combinations
from pathlib import Path
from unicodedata import normalize

import pandas as pd
import pytest
from pypdf import PdfReader
from simulated import PAPER, QUICK, make_problem, needs_all, needs_two, noisy, simulate

from whichfacts import read_trials, write_report
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.hashing import rng_for
from whichfacts.core.trials import Notice

MARKUP = "</script><script>alert(1)</script><img src=x onerror=alert(2)><!-- {{7*7}} &amp; **b**"
CELLS = Problem(
    "cells",
    "Why does the cathode fade?",
    (
        Fact("cell", "has part", "cathode"),
        Fact("cathode", "is coated with", "LiAlO2 layer"),
        Fact("LiAlO2 layer", "blocks", "acid attack"),
        Fact("acid attack", "harms", "cathode"),
    ),
)


def written(trials, folder):
    return write_report(trials, folder), folder / "report.html"


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    subjects = {"sim/two": noisy(needs_two), "sim/all": noisy(needs_all)}
    return written(simulate(subjects, PAPER, problems=6), tmp_path_factory.mktemp("paper"))


@pytest.mark.parametrize("conditions", [["full"], ["none", "full"], ["keep:bm25:2"], QUICK])
@pytest.mark.parametrize("replicates", [1, 2])
def test_every_link_has_its_target_and_no_section_is_empty(
    open_page, tmp_path, conditions, replicates
):
    trials = simulate(conditions=conditions, problems=3, replicates=replicates)
    assert_whole(open_page, *written(trials, tmp_path))


def test_every_analysis_of_the_paper_is_shown(open_page, paper):
    assert_whole(open_page, *paper)


def test_the_page_of_a_search_is_whole_and_has_its_browser(open_page, tmp_path):
    trials = read_trials(Path(__file__).parents[1] / "stored" / "2" / "search")
    result, path = written(trials, tmp_path)
    assert_whole(open_page, result, path)
    assert open_page(path).locator("#outputs .output").count() == 3


def assert_whole(open_page, result, path):
    page = open_page(path)
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map((element) => element.id)")
    links = page.evaluate("[...document.links].map((link) => link.getAttribute('href').slice(1))")
    assert len(ids) == len(set(ids)) and set(links) <= set(ids)
    for section in result.sections:
        assert {f"table-{table.id}" for table in section.tables} <= set(ids)
        assert {f"figure-{chart.id}" for chart in section.charts} <= set(ids)
        has_any = section.findings or section.tables or section.charts or section.cases
        assert (section.id in ids) == bool(has_any)
        assert all(missing.brief in page.text_content("#not-run") for missing in section.missing)


def test_print_has_every_table_whole_and_nothing_overprinted(open_page, paper):
    result, path = paper
    page = open_page(path, width=688)  # A4 within its margins
    printed = "".join(p.extract_text() for p in PdfReader(BytesIO(page.pdf(format="A4"))).pages)
    printed = "".join(normalize("NFKC", printed).split())
    for table in (table for section in result.sections for table in section.tables):
        head = (table.caption, *(column.group + column.name for column in table.columns))
        assert "".join("".join(head).split()) in printed, table.id
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    edges = "(all) => all.map((e) => e.getBoundingClientRect().%s)"
    assert max(page.locator("table").evaluate_all(edges % "right")) <= 688
    browsed = page.locator("#problems :is(.output, .facts li)").evaluate_all(edges % "bottom")
    assert max(browsed) <= page.locator("#audit").bounding_box()["y"]


def test_the_browser_has_the_figures_of_trials_csv(open_page, paper):
    table = pd.read_csv(paper[1].with_name("trials.csv"))
    rows = table.query("model == 'sim/all' and problem == 'p0000' and replicate == 1")
    page = open_page(paper[1])
    names = page.locator(".output b").all_text_contents()
    figures = page.locator(".output b ~ .note:has-text('tokens')").all_inner_texts()
    notes = dict(zip(names, figures, strict=True))
    assert notes.keys() == set(rows.condition)
    for row in rows.itertuples():
        shown = dict(re.findall(r"· ([A-Z][^·]*) ([\d.]+)", notes[row.condition]))
        assert float(shown["TRR (ref)"]) == pytest.approx(row.trr_ref, abs=0.0051)
        assert float(shown["KTC (ref)"]) == pytest.approx(row.ktc_ref, abs=0.0051)
        assert f"{row.context_tokens} tokens" in notes[row.condition] and "TRR" not in shown


def test_the_browser_shows_the_false_facts_that_the_model_saw(open_page, paper):
    result, path = paper
    page = open_page(path)
    page.locator(".output input[value='contradiction:high:2']").check()
    false = result.trials.altered["p0000", "contradiction:high:2"]
    listed = page.locator("#graph .facts li.bad").all_inner_texts()
    assert len(false) == 2
    assert all(fact.object in text for fact, text in zip(false, listed, strict=True))


def test_points_intervals_and_the_floor_are_drawn_where_the_axis_says(open_page, paper):
    result, path = paper
    chart = next(c for s in result.sections for c in s.charts if c.id == "sufficiency-by-selector")
    panel = open_page(path).locator(f"#figure-{chart.id} .panel").first
    heights = "(marks) => marks.map((mark) => (mark.y1 ?? mark.y).baseVal.value)"
    grid = panel.locator(".lines .grid").evaluate_all(heights)
    ticks = [float(t.replace("−", "-")) for t in panel.locator("text.left").all_text_contents()]

    def read_off(selector):
        slope = (ticks[-1] - ticks[0]) / (grid[-1] - grid[0])
        return [
            ticks[0] + (y - grid[0]) * slope for y in panel.locator(selector).evaluate_all(heights)
        ]

    points = [point for series in chart.panels[0].series for _, point in series.points]
    assert read_off(".lines .series svg") == pytest.approx([p.value for p in points], abs=0.002)
    assert read_off(".lines .interval") == pytest.approx([p.low for p in points], abs=0.002)
    assert read_off(".lines .band line")[0] == pytest.approx(
        result.floors[0].floor.value, abs=0.002
    )
    panel.locator("button").first.click()
    assert panel.locator(".lines .series:visible").count() == len(chart.panels[0].series) - 1


def test_nothing_is_wider_than_a_phone(open_page, paper):
    page = open_page(paper[1], width=360)
    page.evaluate("document.querySelectorAll('details').forEach((part) => { part.open = true; })")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_recalled_facts_are_marked_and_the_keyboard_moves_between_outputs(open_page, tmp_path):
    def subject(problem, facts, rng):
        return "Coat the cathodes with LiAlO₂." if facts else "Stop the acid."

    _, path = written(simulate({"m": subject}, ["none", "full"], [CELLS]), tmp_path)
    page = open_page(path)

    def tones():
        return page.locator("#graph .facts li").evaluate_all(
            "(all) => all.map((li) => li.className)"
        )

    none, full = page.locator(".output").all()
    assert full.locator("mark").all_inner_texts() == ["cathodes", "LiAlO₂"]
    assert none.locator("mark").all_inner_texts() == ["acid"]
    assert tones() == ["good", "good", "plain", "good"]
    assert page.locator("#graph .node").count() == page.locator("#graph .edge").count() == 4
    page.locator("#family").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowUp")
    assert tones() == ["absent", "absent", "warn", "absent"]
    assert page.locator(".node.warn title").all_text_contents() == ["LiAlO2 layer", "acid attack"]
    assert page.locator(".node.absent").count() == 2


def test_problems_can_be_searched_and_reached_from_a_case_study(open_page, paper):
    result, path = paper
    page = open_page(path)
    page.fill("#query", make_problem(4).question.upper())
    assert page.inner_text("#question") == make_problem(4).question
    page.fill("#query", make_problem(3).facts[5].object)
    assert "p0003" in page.inner_text("#problem")
    for absent in ("no such words", "subject", '","'):
        page.fill("#query", absent)
        assert page.locator(".output:visible").count() == 0
    case = [case for section in result.sections for case in section.cases][-1]
    page.locator("a[data-problem]").last.click()
    assert page.inner_text("#question") == result.trials.problems[case.problem].question
    assert page.inner_text("#model :checked") == case.model
    page.select_option("#family", "heldout")
    assert page.locator(".output b").all_inner_texts() == [
        *("none", "full", "heldout:outcome", "heldout:outcome+keep:semantic:8")
    ]


def test_markup_shows_as_text_wherever_it_comes_from(open_page, tmp_path):
    facts = (Fact(MARKUP, MARKUP, MARKUP, MARKUP), Fact("__proto__", "is", "constructor"))
    problems = [Problem(MARKUP + n, MARKUP, facts, (MARKUP,)) for n in "12"]
    trials = simulate({MARKUP: lambda *_: MARKUP + " constructor"}, ["none", "full"], problems)
    trials = replace(
        trials,
        origin={"source": "x", "authorship": MARKUP},
        notices=(Notice("foreign_logs", MARKUP),),
    )
    page = open_page(written(trials, tmp_path)[1])
    for place in ("#question", "#gold", ".output .text", ".facts li", "#audit", ".lede"):
        assert MARKUP in page.locator(place).first.inner_text(), place
    page.select_option("#beside", "none")
    for place in (".case .sides", "#pair", "#place"):
        assert MARKUP in page.locator(place).first.inner_text(), place
    assert page.locator("img, script:not([type])").count() == 0


def test_the_policy_stops_a_script_that_got_in_all_the_same(chromium, paper):
    page = chromium.new_page()
    page.set_content(paper[1].read_text("utf-8").replace("<main", "<script>ran = 1</script><main"))
    assert page.evaluate("[typeof ran, document.querySelector('#browser').hidden]") == [
        "undefined",
        False,
    ]


def test_a_large_tangled_graph_has_no_overlapping_nodes_and_an_empty_one_is_fine(
    open_page, tmp_path
):
    rng = rng_for("tangle")
    edges = [(rng.randrange(150), rng.randrange(150)) for _ in range(280)] + [(7, 7)]
    edges += [(200, leaf) for leaf in range(201, 220)]
    facts = tuple(Fact(f"entity {a}", "links to", f"entity {b}") for a, b in edges)
    problems = [Problem("a", "Large?", facts), Problem("b", "Empty?", ())]
    page = open_page(
        written(simulate({"m": lambda *_: "7"}, ["none", "full"], problems), tmp_path)[1]
    )
    places = page.locator(".node rect").evaluate_all(
        "(all) => all.map((r) => [r.getBBox().x, r.getBBox().y])"
    )
    assert page.locator(".edge").count() == 300 and len(places) == len(
        {n for e in edges for n in e}
    )
    assert all(abs(x - u) >= 110 or abs(y - v) >= 32 for (x, y), (u, v) in combinations(places, 2))
    page.select_option("#problem", index=1)
    assert (page.inner_text("#question"), page.locator(".node").count()) == ("Empty?", 0)


def place(page):
    return page.inner_text("#problem :checked")[:5], page.inner_text("#place")


def test_back_and_a_reload_return_to_the_same_problem_model_and_output(open_page, paper):
    page = open_page(paper[1])
    page.select_option("#problem", index=3)
    page.select_option("#model", index=1)
    page.locator(".output input[value='none']").check()
    before = place(page)
    assert before == (
        "p0003",
        f"Problem p0003 · {page.inner_text('#model :checked')} · replicate 1",
    )
    page.locator("a[data-problem]:not([data-problem=p0003]):visible").first.click()
    assert place(page) != before
    for leave in (page.go_back, page.reload):
        leave()
        assert place(page) == before
        assert page.locator(".output input:checked").input_value() == "none"
    page.click("nav a[href='#audit']")
    page.reload()
    assert place(page) == before


def test_a_pruned_output_stands_beside_another_and_its_facts_come_first(open_page, paper):
    page = open_page(paper[1])
    page.locator(".output input[value='keep:random:4']").check()
    tones = page.locator("#graph .facts li").evaluate_all("(all) => all.map((li) => li.className)")
    assert set(tones[:4]) <= {"good", "plain"} and set(tones[4:]) <= {"absent", "warn"}
    page.select_option("#beside", "none")
    assert page.locator("#pair b").all_inner_texts() == ["keep:random:4", "none"]
    left, right = (side.bounding_box() for side in page.locator("#pair > div").all())
    assert left["y"] == right["y"]
    page.select_option("#problem", index=2)
    assert page.locator("#outputs").evaluate(
        "(list) => list.querySelector(':checked').labels[0].offsetTop - list.scrollTop"
    ) == pytest.approx(0, abs=2)


def test_each_models_evidence_is_its_own_table_with_the_bound(open_page, paper):
    result, path = paper
    page = open_page(path)
    for number, summary in enumerate(result.summaries, 1):
        page.click(f"#verdict-{number} a.more")
        shown = page.locator(":target").inner_text()
        assert summary.model in shown and "At most" in shown


def test_a_failed_reply_says_why_and_has_no_scores(open_page, tmp_path):
    trials = simulate(conditions=["none", "full"], problems=3, replicates=1)
    failed = (trials.table.condition == "full") & (trials.table.problem == "p0000")
    trials.table.loc[failed, ["status", "output"]] = "overflow", ""
    trials.table.loc[failed, trials.scores] = float("nan")
    page = open_page(written(trials, tmp_path)[1])
    shown = page.locator(".output").last.inner_text()
    assert "too long for the model" in shown and "TRR" not in shown


def test_a_phone_has_its_contents_the_deciding_column_and_the_focus_in_view(open_page, paper):
    page = open_page(paper[1], width=360)
    assert page.locator("nav a:visible").count() == 0
    page.click("nav button")
    page.click("nav a[href='#budget']")
    assert page.locator("nav a:visible").count() == 0
    state = page.locator("#table-candidates-1 th.deciding").bounding_box()
    assert state["x"] + state["width"] <= 360
    page.locator("#query").focus()
    bar = page.locator("nav").bounding_box()["height"]
    for _ in range(12):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate("document.activeElement.getBoundingClientRect().bottom") > bar + 8


def test_in_print_a_chart_stays_with_its_title_and_the_problem_has_its_id(open_page, paper):
    result, path = paper
    pages = PdfReader(BytesIO(open_page(path, width=688).pdf(format="A4"))).pages
    texts = [normalize("NFKC", page.extract_text()).strip() for page in pages]
    titles = tuple(chart.title for section in result.sections for chart in section.charts)
    assert not [text[-60:] for text in texts if text.rpartition("\n")[2] in titles]
    assert any("Problem p0000" in text for text in texts)
