"""What a service sends with a budget file is what the search sent."""

import copy
import json
import logging
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import pytest

import whichfacts
from whichfacts.core.conditions import Budget, Condition
from whichfacts.core.prompts import turns
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.experiments.steps import apply
from whichfacts.runs.ship import BY_ITEMS, _layout
from whichfacts.selectors import budget_file
from whichfacts.selectors.budget_file import BudgetFile, Certificate, Pruner

WORDS = [
    "zinc",
    "otter",
    "meadow",
    "kiln",
    "harbour",
    "violet",
    "copper",
    "lantern",
    "orchard",
    "gravel",
]
ODD = ['"quoted"', "a\\b", "{braces}", "naïve", "東京", "x | y", "<b>", "2019|40", "50%"]
SHOWN = Certificate("m", [], "2027-01-01", "q", "", 60, "correct", 0, 4, 0.95, 5, None, 9, 0.5, "")


def passage(rng, paragraphs=False):
    def sentence():
        return " ".join(
            [rng.choice(WORDS).title(), *rng.sample(WORDS, 4), rng.choice(ODD), "ends."]
        )

    gap = "\n\n" if paragraphs else " "
    return gap.join(sentence() for _ in range(rng.randint(2, 4))) + f" It is {rng.random():.6f}."


def lightrag(texts):
    rows = (json.dumps({"reference_id": str(i), "content": t}) for i, t in enumerate(texts, 1))
    files = "\n".join(f"[{i}] file{i}.pdf" for i in range(1, len(texts) + 1))
    return (
        'Knowledge Graph Data (Entity):\n\n```json\n{"entity": "Kiln", "type": "place", '
        '"description": "A kiln. It is hot."}\n```\n\nDocument Chunks (by id):\n\n```json\n'
        + "\n".join(rows)
        + f"\n```\n\nReference Document List (by id):\n\n```\n{files}\n```\n"
    )


def each(form, separator):
    return lambda texts: separator.join(form.format(i, t) for i, t in enumerate(texts, 1))


def in_json(texts):
    return json.dumps(
        [{"id": i, "source": f"the {t[:4]} file", "text": t} for i, t in enumerate(texts)]
    )


# How a context is written, and whether the row lists its passages too.
LAYOUTS = {
    "lightrag": (lightrag, False),
    "tags": (each('<document index="{}">\n{}\n</document>', "\n"), False),
    "listed tags": (each("<doc>{1}</doc>", "\n"), True),
    "numbered": (each("[{}] {}", "\n\n"), False),
    "listed numbers": (each("Source {}: {}", "\n"), True),
    "rules": (each("{1}", "\n---\n"), True),
    "files": (each("source: f{}.md\n{}", "\n\n"), True),
    "json": (in_json, True),
}


def rows(layout, seed, n=6, paragraphs=False):
    write_context, listed = LAYOUTS[layout]
    rng = random.Random(seed)
    for i in range(n):
        texts = [passage(rng, paragraphs) for _ in range(rng.randint(2, 5))]
        question = f"Which {rng.choice(WORDS)} is by the {rng.choice(WORDS)} ({i})?"
        system = f"Use the notes, on day {i}.\n\nNotes:\n{write_context(texts)}\n\nBe brief."
        said = [("system", system), ("user", "Hi."), ("assistant", "Hello."), ("user", question)]
        row = {"question": question, "messages": [{"role": r, "content": t} for r, t in said]}
        yield row | ({"passages": texts} if listed else {})


@pytest.fixture
def certified(write):
    """The corpus of some rows, and a budget file with the layout that they have."""

    def run(given, selector, size):
        corpus = load_corpus(DataSpec(write("rows.jsonl", "\n".join(map(json.dumps, given)))))
        recorded = [problem for problem in corpus.problems if problem.trace]
        pruner = Pruner(selector, size, "plain", corpus.domain, _layout(recorded))
        stored = BudgetFile(pruner, SHOWN, pruner.probe())
        return corpus, write("budget.json", json.dumps(stored.to_json())), pruner.layout

    return run


def sent(corpus, problem, selector, size):
    prompt = apply(Condition.of("keep", selector, size), problem, corpus).prompt("{facts}")
    return [{"role": role, "content": text} for role, text in turns(prompt)]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(4))
def test_it_gives_the_bytes_that_the_search_sent_also_for_new_prompts(
    certified, layout, seed, caplog
):
    selector, size = [
        ("sentences", Budget(60, in_tokens=True)),
        ("bm25", Budget(1)),
        ("order", Budget(90, in_tokens=True)),
        ("sentences", Budget(3)),
    ][seed]
    new = list(rows(layout, seed + 100))
    corpus, *_ = certified(new, selector, size)
    _, path, found = certified(rows(layout, seed), selector, size)
    assert found != BY_ITEMS
    for row, problem in zip(new, corpus.problems, strict=True):
        shorter = whichfacts.prune_prompt(row["question"], row["messages"], budget=path)
        assert shorter == sent(corpus, problem, selector, size)
        assert shorter[1:] == row["messages"][1:] and shorter[0]["content"].endswith(
            "\n\nBe brief."
        )
    assert not [record for record in caplog.records if "whole" in record.message]


def test_passages_that_nothing_parts_are_told_by_their_list(certified, caplog):
    LAYOUTS["plain"] = (each("{1}", "\n\n"), True)
    given, size = list(rows("plain", 0, paragraphs=True)), Budget(1)
    del LAYOUTS["plain"]
    corpus, path, layout = certified(given, "bm25", size)
    assert layout == BY_ITEMS
    for row, problem in zip(given, corpus.problems, strict=True):
        asked = row["question"], row["messages"]
        shorter = whichfacts.prune_prompt(*asked, budget=path, items=row["passages"])
        assert shorter == sent(corpus, problem, "bm25", size)
        assert whichfacts.prune_prompt(*asked, budget=path) is row["messages"]
    assert "needs items=" in caplog.text


@pytest.mark.parametrize("seed", range(4))
def test_lists_are_pruned_as_the_search_pruned_them(certified, seed):
    rng, size = random.Random(seed), Budget(50, in_tokens=True)
    texts = [{"title": rng.choice(WORDS), "text": passage(rng), "id": i} for i in range(5)]
    entity = {"entity_name": "Kiln", "entity_type": "place", "description": "A kiln of zinc."}
    given = [
        {"question": "Which kiln has zinc?", "passages": texts},
        {"question": "Which otter?", "sections": {"entities": [entity], "chunks": texts}},
    ]
    corpus, path, _ = certified(given, "sentences", size)
    keep = Condition.of("keep", "sentences", size)
    flat, parted = (apply(keep, problem, corpus).facts for problem in corpus.problems)
    kept = whichfacts.prune(given[0]["question"], texts, budget=path)
    assert [own["text"] for own in kept] == [fact.description for fact in flat]
    wrapped = {"status": "ok", "data": given[1]["sections"]}
    data = whichfacts.prune("Which otter?", wrapped, budget=path)["data"]
    said = [own.get("text", own.get("description")) for own in data["entities"] + data["chunks"]]
    assert said == [fact.description for fact in parted]


TEXTS = ["Ada tutors on Mondays.", "Bo lives in Oslo.", "Cy keeps bees."]
ASKED, ONE = "Where does Bo live?", {"selector": "bm25", "k": 1}


def test_rows_stay_valid_and_a_reference_goes_with_its_chunk():
    (block,) = whichfacts.prune(ASKED, [lightrag(TEXTS)], **ONE)
    assert block == whichfacts.prune_prompt(ASKED, lightrag(TEXTS), **ONE)
    assert [json.loads(line) for line in block.split("\n") if line.startswith("{")] == [
        {"reference_id": "2", "content": TEXTS[1]}
    ]
    assert block.endswith("```\n[2] file2.pdf\n```\n")


@pytest.mark.parametrize("n", [2, 3])
def test_a_passage_keeps_its_own_source(n):
    listed = whichfacts.prune_prompt(ASKED, in_json(TEXTS[:n]), items=TEXTS[:n], **ONE)
    assert json.loads(listed) == json.loads(in_json(TEXTS))[1:2]
    headed = "\n\n".join(f"title: All on {text[:2]}\n{text}" for text in TEXTS[:n])
    shorter = whichfacts.prune_prompt(ASKED, f"Notes:\n{headed}", items=TEXTS[:n], **ONE)
    assert shorter == f"Notes:\ntitle: All on Bo\n{TEXTS[1]}"


@dataclass(frozen=True)
class Message:
    type: str
    content: object


def parts(*texts):
    return [{"type": "text", "text": text, "cache_control": at} for at, text in enumerate(texts)]


IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}
KINDS = [
    lambda text: [{"role": "developer", "content": text, "name": "n"}, ("user", ASKED)],
    lambda text: (("system", text), ("human", ASKED)),
    lambda text: [Message("system", text), Message("human", ASKED)],
    lambda text: [Message("human", [IMAGE, *parts("Read.", text, ASKED)])],
    lambda text: [{"role": "user", "parts": [{"text": text}, {"text": ASKED}]}],
    lambda text: [("user", ASKED), {"role": "assistant", "content": None}, Message("tool", text)],
]


@pytest.mark.parametrize("kind", KINDS)
def test_messages_come_back_as_their_own_kind_and_the_given_ones_are_untouched(kind):
    tagged = each("<doc>{1}</doc>", "\n")
    given = kind(tagged(TEXTS))
    before = copy.deepcopy(given)
    assert whichfacts.prune_prompt(ASKED, given, **ONE) == kind(tagged(TEXTS[1:2]))
    assert given == before


def test_no_retrieved_text_raises_and_a_prompt_without_a_context_stays_whole(caplog):
    rng, whole = random.Random(0), lightrag(TEXTS)
    junk = ["\0", "\ud800", "```", '{"', "</doc>", "-----X-----\nid|a\n", "[" * 2000, "\n[1] "]
    for _ in range(200):
        at = rng.randrange(len(whole))
        prompt = whole[:at] + rng.choice(junk) + whole[at + rng.randrange(9) :]
        assert len(whichfacts.prune_prompt(ASKED, prompt, tokens=12, selector="sentences")) <= len(
            prompt
        )
    caplog.clear()
    assert whichfacts.prune_prompt(ASKED, "Just a question.", **ONE) == "Just a question."
    assert [record.levelno for record in caplog.records] == [logging.WARNING]


def test_a_budget_for_blocks_leaves_other_prompts_alone(certified):
    _, path, _ = certified(rows("lightrag", 0), "bm25", Budget(1))
    other = each("<doc>{1}</doc>", "\n")(TEXTS)
    assert whichfacts.prune_prompt(ASKED, other, budget=path) == other


def test_threads_get_what_one_would(certified):
    given = list(rows("lightrag", 1, n=40))
    _, path, _ = certified(given[:3], "sentences", Budget(60, in_tokens=True))

    def shorter(row):
        return whichfacts.prune_prompt(row["question"], row["messages"], budget=path)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(shorter, given * 2)) == list(map(shorter, given * 2))


def test_a_selector_that_would_now_choose_otherwise_is_told_on_loading(certified, write, caplog):
    whichfacts.register_selector("mine")(lambda found: range(len(found.facts)))
    _, path, _ = certified([{"question": ASKED, "passages": TEXTS}], "mine", Budget(1))
    assert whichfacts.prune(ASKED, TEXTS, budget=path) == TEXTS[:1]
    assert not caplog.records
    whichfacts.register_selector("mine")(lambda found: reversed(range(len(found.facts))))
    budget_file._parsed.cache_clear()
    assert whichfacts.prune(ASKED, TEXTS, budget=path) == TEXTS[2:]
    assert "chose otherwise" in caplog.text


def test_the_rules_are_raised_when_a_default_selector_changes(certified):
    """If this fails, raise `RULES`, so that stored budgets warn, and pin the new digest."""
    given, size = list(rows("lightrag", 7, n=12)), Budget(70, in_tokens=True)
    corpus, *_ = certified(given, "order", size)
    names = "sentences", "paths", "bm25", "novelty"
    chosen = [[sent(corpus, problem, name, size) for problem in corpus.problems] for name in names]
    assert (budget_file.RULES, budget_file.digest(chosen)) == (1, "f03498b6021e23214d2c")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record | {"version": 2}, "Upgrade whichfacts"),
        (lambda record: record | {"kind": "other"}, "is not a budget"),
        (lambda record: record | {"layout": {"finders": 3}}, "is damaged"),
        (lambda record: record | {"selector": "mine"}, "Unknown selector 'mine'"),
        (lambda record: record | {"needs_entities": True}, "entities="),
    ],
)
def test_a_bad_budget_is_refused_with_its_cause(certified, write, change, message):
    corpus, *_ = certified([{"question": ASKED, "passages": TEXTS}], "bm25", Budget(1))
    stored = BudgetFile(replace(Pruner("bm25", Budget(1)), domain=corpus.domain), SHOWN, "")
    path = write("bad.json", json.dumps(change(stored.to_json())))
    with pytest.raises(whichfacts.InputError, match=message):
        whichfacts.prune_prompt(ASKED, lightrag(TEXTS), budget=path)
    with pytest.raises(whichfacts.InputError, match="Give it alone"):
        whichfacts.prune(ASKED, TEXTS, budget=path, k=2)
