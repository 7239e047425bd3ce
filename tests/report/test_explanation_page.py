import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import whichfacts
from whichfacts.report.explanations import explanation_page

BOSS = "<img src=x onerror=alert(1)> Okafor"
TRIPLES = [
    ("the plant", "is run by", BOSS),
    ("the plant", "is painted", "</script> green"),
    ("the plant", "makes", "zinc"),
    ("the plant", "ships", "zinc"),
]


async def answer(shown):
    return " sells ".join(w for w in (BOSS, "zinc") if any(w in fact for fact in shown)) or "?"


def explained(triples, budget):
    with ThreadPoolExecutor() as thread:  # Playwright has this one's event loop
        running = whichfacts.explain("Who?", triples, answer, budget=budget)
        return thread.submit(asyncio.run, running).result()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    found = [explained(TRIPLES, budget) for budget in (64, 3)]
    path = tmp_path_factory.mktemp("explained") / "report.html"
    path.write_text(explanation_page(found, "planted", "rows.jsonl"), encoding="utf-8")
    return path


def test_the_page_shows_verdicts_answers_and_savings_as_text(report, open_page):
    page = open_page(report)
    verified, undecided = page.locator("#problems > details").all()
    verified.locator(".leading").last.scroll_into_view_if_needed()
    verified.locator(".leading svg").nth(1).wait_for()
    text = verified.inner_text()
    assert re.search(r"keeps 2 of 4 facts \(the smallest( found)?\) and saves \d+ of", text)
    assert text.count(f"{BOSS} sells zinc") == 2
    assert "stand-in: fact 4" in text
    assert "the budget is too small" in undecided.inner_text()
    assert page.locator("img").count() == 0


def test_the_needed_facts_lead_and_the_rest_are_folded(open_page, tmp_path):
    triples = [(f"thing {n}", "is near", f"item {n}") for n in range(90)]
    triples[77] = TRIPLES[0]
    found = explained(triples, 64)
    (path := tmp_path / "report.html").write_text(explanation_page([found], "m", "x"), "utf-8")
    page = open_page(path)
    page.locator(".leading .node").first.wait_for()
    (shown,) = page.locator(".facts li:visible").all_inner_texts()
    assert BOSS in shown and "needed" in shown
    assert page.locator(".node:visible").count() == 2
    page.get_by_text("The other facts (89)").click()
    expect(page.locator(".facts li:visible")).to_have_count(90)


def test_problems_and_facts_are_filtered_by_verdict(report, open_page):
    page = open_page(report)
    cards = page.locator("#problems > details:visible")
    page.select_option("#outcome", "inconclusive")
    assert cards.count() == 1 and "the budget is too small" in cards.inner_text()
    page.select_option("#outcome", "")
    page.select_option("#verdict", label="ignored")
    cards.locator(".rest").scroll_into_view_if_needed()
    expect(page.locator(".facts li:visible")).to_contain_text(["</script> green"])
    assert cards.count() == page.locator(".facts li:visible").count() == 1


def test_the_kept_facts_come_first_under_their_name_and_open_facts_are_counted(open_page, tmp_path):
    found = explained(TRIPLES, 64)
    spare = [slot for slot in range(len(TRIPLES)) if slot not in found.kept]
    verdicts = dict(zip(spare, ("blocking", "undecided"), strict=True))
    facts = (
        replace(f, verdict=verdicts.get(slot, f.verdict)) for slot, f in enumerate(found.facts)
    )
    html = explanation_page([replace(found, facts=tuple(facts))], "m", "x")
    (path := tmp_path / "report.html").write_text(html, "utf-8")
    page = open_page(path)
    kept, blocking = page.locator(".leading").all()
    expect(kept.locator(".facts li")).to_contain_text(["needed, kept", "kept"])
    assert kept.locator("h3").inner_text() == "The facts that are kept"
    assert "not kept" in blocking.locator("h3").inner_text()
    assert "left 1 fact undecided: they ran out" in page.inner_text("#summary")
