"""The verdict at the top of report.html, for a model that a long context distracts."""

import json
from dataclasses import replace

import pandas as pd
import pytest
from simulated import simulate

from whichfacts import write_report
from whichfacts.core.facts import Fact, Problem

CONDITIONS = "none", "full", *(f"keep:{s}:{k}" for s in ("order", "random") for k in (2, 4))
LOST = 7


def film(n):
    """The third fact has the answer, except in one problem, where the last does."""
    facts = [Fact(f"Film{n}", "has tag", f"tag{i}") for i in range(63)]
    facts.insert(63 if n == LOST else 2, Fact(f"Film{n}", "directed by", "Ada Okafor"))
    facts = tuple(replace(fact, slot=slot) for slot, fact in enumerate(facts))
    return Problem(f"{n:02}", f"Who directed Film{n}?", facts, ("Ada Okafor",))


def distracted(problem, facts, rng):
    n = int(problem.id)
    read = any(fact.relation == "directed by" for fact in facts) and (len(facts) < 64 or n % 2)
    return "Ada Okafor" if read or n % 6 == 0 else "Bo Lind"


def reported(folder, problems, replicates):
    origin = {"source": "/home/ada/private/films.jsonl"}
    rerun = "--data", origin["source"]
    trials = simulate(
        {"m": distracted}, CONDITIONS, problems, replicates, origin=origin, rerun=rerun
    )
    write_report(trials, folder, max_loss=15)
    return folder / "report.html"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return reported(tmp_path_factory.mktemp("films"), map(film, range(48)), replicates=1)


def test_it_gives_the_accuracies_the_saving_the_line_and_the_chart(open_page, report):
    page = open_page(report)
    assert page.inner_text(".verdict .headline") == "4 facts, chosen by order"
    assert page.inner_text(".certificate") == (
        "Keeping 4 facts by order saves 94% of the tokens and gained 31.2 points on 48 problems; "
        "with 95% confidence it loses none."
    )
    accuracy = pd.read_csv(report.with_name("trials.csv")).groupby("condition").correct.mean()
    assert accuracy[["none", "full", "keep:order:4"]].tolist() == [8 / 48, 32 / 48, 47 / 48]
    budgets = json.loads(report.with_name("results.json").read_text())["budgets"]
    (saving,) = (budget["token_saving"] for budget in budgets if budget["k"])
    assert page.locator(".figures b").all_inner_texts() == ["17%", "67%", "98%", f"{saving:.0%}"]
    assert page.inner_text(".paste") == 'whichfacts.prune(question, items, budget="budget.json")'
    plot = page.locator(".verdict .plot").bounding_box()
    assert plot["y"] + plot["height"] < 800
    said = page.inner_text(".verdict")
    assert "Pruning raises this model's accuracy" in said
    assert "recover" not in said and "floor" not in said


def test_without_gold_answers_it_gives_agreement(open_page, tmp_path):
    problems = [replace(film(n), answers=()) for n in range(9, 80, 2)]
    page = open_page(reported(tmp_path, problems, replicates=2))
    assert page.locator(".figures dt").all_inner_texts()[:3] == [
        f"Agreement with {context}" for context in ("no context", "all of it", "4 facts by order")
    ]
    assert page.locator(".figures b").all_inner_texts()[:3] == ["0%", "100%", "100%"]


def test_what_pruning_broke_is_listed_with_the_evidence_that_it_dropped(open_page, report):
    page = open_page(report)
    assert "broke 1 and fixed 16" in page.inner_text("#changes .findings")
    assert page.locator("#changes .case").count() == 17
    broken = page.locator("#changes .case").first
    assert broken.locator(".sides .text").all_inner_texts() == ["Ada Okafor", "Bo Lind"]
    assert "Gold answer: Ada Okafor" in broken.inner_text()
    assert broken.locator(".dropped li").all_inner_texts() == [
        f"Film{LOST} directed by: Ada Okafor"
    ]


def test_a_point_is_read_out_by_key_and_by_touch(open_page, report):
    panel = open_page(report, width=390).locator(".verdict .panel")
    titles = panel.locator(".point title").all_text_contents()
    panel.locator(".plot").press("ArrowRight")
    panel.locator(".plot").press("ArrowRight")
    assert panel.locator(".readout").text_content() == titles[1] and "−31.2" in titles[1]
    box = panel.locator(".point path").last.bounding_box()
    touch = {"pointerType": "touch", "clientX": box["x"] - 5, "clientY": box["y"] + 5}
    panel.locator(".plot").dispatch_event("pointerdown", touch)
    assert panel.locator(".readout").text_content() == titles[-1] and "all of it" in titles[-1]


def test_a_term_is_explained_once_where_it_first_appears(open_page, report):
    page = open_page(report)
    terms = page.locator(".terms dt").all_text_contents()
    assert len(terms) == len(set(terms)) and {"accuracy", "recovery", "TRR"} <= set(terms)
    first = page.locator("section", has_text="recovery").first
    assert "recovery" in first.locator(".terms dt").all_text_contents()


def test_the_page_names_the_file_and_not_its_folder(report):
    html = report.read_text("utf-8")
    assert "films.jsonl" in html and "private" not in html
