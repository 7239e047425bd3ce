import asyncio
import re

import pytest

import whichfacts
from whichfacts.report.explanation_files import explanation_page

BOSS = "<img src=x onerror=alert(1)> Okafor"
TRIPLES = [
    ("the plant", "is run by", BOSS),
    ("the plant", "is painted", "</script> green"),
    ("the plant", "makes", "zinc"),
    ("the plant", "ships", "zinc"),
]


async def answer(shown):
    return " sells ".join(w for w in (BOSS, "zinc") if any(w in fact for fact in shown)) or "?"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    found = [asyncio.run(whichfacts.explain("Who?", TRIPLES, answer, budget=n)) for n in (64, 3)]
    path = tmp_path_factory.mktemp("explained") / "report.html"
    path.write_text(explanation_page(found, "planted", "rows.jsonl"), encoding="utf-8")
    return path


def test_the_page_shows_verdicts_answers_and_savings_as_text(report, open_page):
    page = open_page(report)
    verified, undecided = page.locator("#problems > details").all()
    verified.locator(".graph").scroll_into_view_if_needed()
    verified.locator("svg").first.wait_for()
    text = verified.inner_text()
    assert re.search(r"keeps 2 of 4 facts \(the smallest( found)?\) and saves \d+ of", text)
    assert text.count(f"{BOSS} sells zinc") == 2
    assert "stand-in: fact 4" in text
    assert "the budget is too small" in undecided.inner_text()
    assert page.locator("img").count() == 0
