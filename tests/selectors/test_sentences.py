"""The selector that keeps parts of passages. The passages are model-written."""

import asyncio
import json
import random
from dataclasses import dataclass

import pytest
from simulated import invented

import whichfacts
from whichfacts import prune
from whichfacts.cli import main
from whichfacts.core.conditions import Budget
from whichfacts.core.domain import load_domain
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.prompts import context_tokens
from whichfacts.core.text import split_sentences
from whichfacts.selectors.select import kept

GENERAL = load_domain("general")
ASKED = "In which town was the designer of the Lumo ferry born?"
PASSAGES = [
    {"title": "Harbour dues", "text": "Dues are paid monthly. Small boats pay half."},
    {
        "title": "Lumo ferry",
        "text": "The Lumo ferry is a green boat. Its hull leaks. Its designer is Ada Okafor.",
        "url": "lumo.html",
    },
    {"title": "Bo Lind", "text": "Bo Lind is a painter, born in the town of Visby. He likes jazz."},
    {"title": "Ada Okafor", "text": "Ada Okafor is an engineer from Calabar. She keeps bees."},
]


def filler(rng, n):
    return [f"{' '.join(invented(rng, rng.randint(5, 14))).capitalize()}." for _ in range(n)]


def texts_kept(question, texts, **size):
    return prune(question, texts, selector="sentences", **size)


def test_it_follows_a_name_to_the_second_hop_and_copies_what_it_shortens():
    before = json.dumps(PASSAGES)
    ferry, designer = texts_kept(ASKED, PASSAGES, k=3)
    assert "Its designer is Ada Okafor." in ferry["text"] and "leaks" not in ferry["text"]
    assert (ferry["title"], ferry["url"]) == ("Lumo ferry", "lumo.html")
    assert designer["text"] == "Ada Okafor is an engineer from Calabar."
    assert json.dumps(PASSAGES) == before


def test_a_document_comes_back_as_a_copy_of_its_own_class():
    @dataclass(frozen=True)
    class Document:
        page_content: str
        metadata: dict

    given = Document("Rain fell all day. The pump is blue.", {"page": 3})
    (shorter,) = texts_kept("What colour is the pump?", [given], k=1)
    assert shorter == Document("The pump is blue.", {"page": 3}) != given


@pytest.mark.parametrize("seed", range(25))
def test_sentences_stay_word_for_word_in_order_and_within_the_budget(seed):
    rng = random.Random(seed)
    forms = ["", '{{"text": "{description:json}"}', "<doc>{description}</doc>"]
    facts = [
        Fact(
            rng.choice(["", "A title"]),
            "",
            "",
            description=rng.choice([" ", "\n", "\n\n"]).join(filler(rng, rng.randint(1, 9))),
            form=rng.choice(forms),
        )
        for _ in range(rng.randint(1, 6))
    ]
    problem = Problem(
        "p", " ".join(facts[-1].description.split()[:4]), (*facts, Fact("a", "b", "c"))
    )
    tokens = rng.randint(1, context_tokens(problem.facts) + 5)
    chosen = kept(problem, "sentences", Budget(tokens, True), GENERAL)
    assert context_tokens(chosen) <= tokens
    assert [fact.slot for fact in chosen] == sorted({fact.slot for fact in chosen})
    for fact in chosen:
        remaining = iter(split_sentences(problem.facts[fact.slot].description))
        assert all(sentence in remaining for sentence in split_sentences(fact.description))
    assert kept(problem, "sentences", Budget(10**6, True), GENERAL) == list(problem.facts)


@pytest.mark.parametrize("seed", range(8))
def test_the_one_matching_sentence_is_found_deep_in_a_chunk_and_no_selector_need_be_named(seed):
    rng = random.Random(seed)
    chunks = [filler(rng, 100) for _ in range(5)] + [filler(rng, 1) for _ in range(15)]
    chunks[rng.randrange(5)].insert(rng.randrange(100), "Depot 7 keeps the otter.")
    found = prune("What is kept in depot 7?", list(map(" ".join, chunks)), tokens=250)
    assert "Depot 7 keeps the otter." in " ".join(found)


@pytest.mark.parametrize(
    ("question", "text", "wanted"),
    [
        ("泵是什么颜色？", "今天下雨。水泵是蓝色的。市场周一关门。", "水泵是蓝色的。"),
        (
            "ポンプは何色ですか？",
            "今日は雨です。ポンプは青色です。市場は休みです。",
            "ポンプは青色です。",
        ),
        (
            "펌프는 무슨 색인가요?",
            "오늘은 비가 온다. 펌프의 색은 파랗다. 시장은 쉰다.",
            "펌프의 색은 파랗다.",
        ),
    ],
)
def test_chinese_japanese_and_korean(question, text, wanted):
    assert texts_kept(question, [text], k=1) == [wanted]


@pytest.mark.parametrize(
    ("question", "text", "k", "wanted"),
    [
        (
            "What does the valve cost?",
            "Rain fell.\n| Part | Euros |\n|---|---|\n| Seal | 4 |\n| Valve, cost. Net | 90 |",
            3,
            "| Part | Euros |\n|---|---|\n| Valve, cost. Net | 90 |",
        ),
        (
            "May I bring a knife on board?",
            "Rain fell.\nNot allowed:\n- Petrol. Diesel.\n- A knife on board. A sword.",
            2,
            "Not allowed:\n- A knife on board. A sword.",
        ),
        (
            "Who keeps bees and hens?",
            "Rain fell. Ada Okafor lives here. She sails. She keeps bees and hens.",
            2,
            "Ada Okafor lives here. She keeps bees and hens.",
        ),
        (
            "How do I restart the pump daemon?",
            "Rain fell.\n```\nstop pump. Wait.\n\nrestart pump daemon\n```\nSun shone.",
            1,
            "```\nstop pump. Wait.\n\nrestart pump daemon\n```",
        ),
    ],
)
def test_a_row_an_item_and_code_stay_whole_with_what_they_need(question, text, k, wanted):
    assert texts_kept(question, [text], k=k) == [wanted]


def test_a_text_without_stops_is_still_cut():
    text = " ".join(invented(random.Random(0), 2000))
    (found,) = texts_kept("Which?", [text], tokens=100)
    assert 30 < len(found.split()) < 100


def test_triples_and_sentences_share_one_budget():
    items = [
        ("the pump", "has the colour", "blue"),
        ("the van", "is", "old"),
        "Rain fell. Sun shone.",
    ]
    assert texts_kept("What colour has the pump?", items, k=1) == items[:1]


@pytest.fixture
def depots(write):
    """The evidence is the last sentence of a passage, which shares no word with the question."""
    rng, rows = random.Random(0), []
    for number in range(20):
        passages = [{"title": f"Depot {n}", "text": " ".join(filler(rng, 6))} for n in range(6)]
        gold = split_sentences(passages[number % 6]["text"])[-1]
        question = f"What does depot {number % 6} keep in bay {number + 10}?"
        rows.append({"question": question, "passages": passages, "gold": [gold]})
    return write("depots.jsonl", "\n".join(map(json.dumps, rows)))


def test_gold_sentences_are_measured_and_learned_from(depots, tmp_path, capsys):
    mine = str(tmp_path / "mine.json")
    assert main(["learn", "--data", depots, "--tokens", "40", "--out", mine]) == 0
    assert "Learning helped" in capsys.readouterr().out
    named = ("--selector", mine, "--selector", "sentences", "--selector", "order")
    assert main(["selectors", "--data", depots, "--tokens", "40", "--json", *named]) == 0
    rows = map(json.loads, capsys.readouterr().out.splitlines())
    learned, ours, whole = (row["evidence"] for row in rows)
    assert learned > 0.9 > ours and whole == 0


def test_a_search_on_passages_tries_sentences_and_the_order_at_halving_sizes(
    depots, server, capsys
):
    flags = "--model", "vllm/planted", "--data", depots, "--encoder", "none", "--dry-run"
    assert main(["budget", *flags]) == 0
    assert "6 candidates" in capsys.readouterr().err


def test_explain_goes_down_to_the_sentence():
    async def answer(passages):
        return "Calabar" if any("Calabar" in own["text"] for own in passages) else "Oslo"

    found = asyncio.run(whichfacts.explain(ASKED, PASSAGES, answer, encoder="none", sentences=True))
    assert (found.kept, found.sentences) == (
        (3,),
        ((3, "Ada Okafor is an engineer from Calabar."),),
    )
    assert found.calls <= 64 and whichfacts.Explanation.from_json(found.to_json()) == found
