"""With its full context, a trace sends what production sent. Without a fact, only that is gone."""

import json
import random
from dataclasses import replace

import pytest

from whichfacts.cli import main
from whichfacts.core.conditions import Condition
from whichfacts.core.errors import InputError, NotApplicable
from whichfacts.core.prompts import Context, turns
from whichfacts.data.problems import problem_line
from whichfacts.experiments import EXPERIMENTS
from whichfacts.experiments.steps import apply

ASKED = "Whom does Ada tutor?"
CHUNK = 'She said "yes" {twice} | thrice,\n\n12, 14 and é.'
ROWS = [
    [{"entity": "Ada", "type": "person", "description": "A tutor<SEP>Tall"}],
    [{"entity1": "Ada", "entity2": o, "description": f"Meets {o} often"} for o in ("Bo", "Cy")],
    [{"reference_id": "1", "content": text} for text in (CHUNK, "Second chunk")],
]
QUOTED = CHUNK.replace('"', '""')


def fenced(headings, bodies, language="json"):
    return "".join(
        f"{h}\n\n```{language}\n{b}\n```\n\n" for h, b in zip(headings, bodies, strict=True)
    )


DASHED = ["-----Entities(KG)-----", "-----Relationships(KG)-----", "-----Sources-----"]
BLOCKS = {
    "lines": "\n"
    + fenced(
        [
            *(f"Knowledge Graph Data ({k}):" for k in ("Entity", "Relationship")),
            "Document Chunks (a):",
        ],
        ["\n".join(json.dumps(row, ensure_ascii=False) for row in rows) for rows in ROWS],
    ),
    "arrays": fenced(DASHED, map(json.dumps, ROWS)),
    "csv": fenced(
        DASHED,
        [
            "id,entity,type,description\r\n0,Ada,person,A tutor<SEP>Tall\r\n",
            'id,source,target,description\r\n0,"""Ada""",Bo,Meets Bo often\r\n'
            "1,Ada,Cy,Meets Cy often",
            f'id,content\r\n0,"{QUOTED}"\r\n1,Second chunk\r\n',
        ],
        "csv",
    ),
    "bars": "-----Entities-----\nid|entity|description|rank\n4|Ada|A tutor<SEP>Tall|2\n\n\n"
    "-----Relationships-----\nid|source|target|description|weight\n"
    "7|Ada|Bo|Meets Bo often|1.0\n3|Ada|Cy|Meets Cy often|2.0\n\n\n"
    f"-----Sources-----\nid|text\n5|{CHUNK}\n2|Second chunk\n",
}


@pytest.fixture
def traced(load):
    return lambda **row: load("t.jsonl", json.dumps({"question": ASKED, **row}))


def sent(problem, facts=None):
    context = Context(problem, problem.facts if facts is None else facts)
    said = dict(turns(context.prompt("{facts}{question}")))
    return said.get("system", ""), said["user"]


@pytest.mark.parametrize("given", ["in a template", "twice", "in the message alone"])
@pytest.mark.parametrize("name", BLOCKS)
def test_a_context_block_is_read_into_sections_and_sent_as_it_was(traced, name, given):
    template = "Use the data.\n{context_data}\n\n---Goal---\nBe {brief}. "
    system = template.replace("{context_data}", BLOCKS[name])
    row = {"system": template if given == "in a template" else system}
    (problem,) = traced(**row | ({} if "alone" in given else {"context": BLOCKS[name]})).problems
    assert sent(problem) == (system, ASKED)
    entity, bo, cy, first, second = problem.facts
    assert (entity.section, bo.section, bo.subject, bo.object) == (
        "entities",
        "relationships",
        "Ada",
        "Bo",
    )
    assert first.is_passage and first.description == CHUNK
    less, _ = sent(problem, (entity, replace(cy, object="Di"), second))
    assert not any(gone in less for gone in ("Bo", "twice", "14"))
    assert all(kept in less for kept in ("Di", "Meets Cy often", "Second chunk", "Be {brief}. "))


@pytest.mark.parametrize(
    "inside",
    ["-----Original Message-----\n[cid:1]", "year|sales\n2019|40\n2020|about 50", "---Notes---"],
)
def test_only_a_blocks_own_headings_and_rows_end_a_chunk(traced, inside):
    chunk = f"A mail.\n{inside}\nThe code is 7731."
    system = f"-----Sources-----\nid|text\n5|{chunk}\n2|Second chunk\n\n\n---Goal---\nBe brief."
    (problem,) = traced(system=system).problems
    assert [fact.description for fact in problem.facts] == [chunk, "Second chunk"]
    assert sent(problem, ())[0] == "-----Sources-----\nid|text\n\n\n\n---Goal---\nBe brief."


def test_a_reference_goes_with_its_last_chunk(traced):
    chunks = [json.dumps({"reference_id": n, "content": f"Text {i}"}) for i, n in enumerate("211")]
    headings = ["Document Chunks (a):", "Reference Document List (b):"]
    system = fenced(headings[:1], ["\n".join(chunks)])
    system += fenced(headings[1:], ["[1] a.pdf\n[2] b.pdf"], "")
    (problem,) = traced(system=system).problems
    assert sent(problem)[0] == system
    assert sent(problem, problem.facts[2:])[0].endswith("```\n[1] a.pdf\n```\n\n")
    assert ".pdf" not in sent(problem, ())[0]


@pytest.mark.parametrize(
    ("form", "title"),
    [
        ("<document>{1}</document>", ""),
        ('<doc id="{0}" title="T">\n{1}\n</doc>', "T"),
        ("<document>\n<title>T</title>\n<content>{1}</content>\n</document>", "T"),
        ("<passage_{0}><source>a.md</source>\n{1}</passage_{0}>", ""),
        ("[{0}] {1}", ""),
        ("{0}. {1}", ""),
        ("Source {0}:\n{1}", ""),
        ("Document [{0}](Title: T) {1}", "T"),
    ],
)
def test_tagged_and_numbered_documents_need_no_list(traced, form, title):
    texts = ["Ada tutors Bo.", "Cy sails [2] boats.", "Di rows."]
    listed = [form.format(n, text) for n, text in enumerate(texts, 1)]
    around = "1. Be brief.\n2. Read between <doc> and </doc>.\n\nDocuments:\n{}\nSo: " + ASKED
    (problem,) = traced(prompt=around.format("\n".join(listed))).problems
    assert [(f.subject, f.description) for f in problem.facts] == [(title, t) for t in texts]
    assert sent(problem, problem.facts[1:2])[1] == around.format(listed[1])


@pytest.mark.parametrize("seed", range(30))
def test_a_prompt_is_cut_around_its_passages_however_it_lists_them(traced, seed):
    rng = random.Random(seed)
    texts = [
        f"Text{n} {rng.choice([CHUNK, 'is {question}', 'ends.'])}" for n in range(rng.randint(2, 5))
    ]
    form = rng.choice(
        ["{1}", "[{0}] {1}", "<doc id={0}>\n{1}\n</doc>", "File a{0}.md:\n{1} ({0}%)"]
    )
    listed = [form.format(n, text) for n, text in enumerate(texts, 9)]
    separator = rng.choice(["\n\n", "\n\n\n"])
    prompt = f" Context:\n{separator.join(listed)}\nQ: {ASKED}\n"
    (problem,) = traced(prompt=prompt, passages=rng.sample(texts, len(texts))).problems
    assert sent(problem) == ("", prompt)
    gone = rng.randrange(len(texts))
    rest = separator.join(listed[:gone] + listed[gone + 1 :])
    facts = problem.facts[:gone] + problem.facts[gone + 1 :]
    assert sent(problem, facts)[1] == f" Context:\n{rest}\nQ: {ASKED}\n"


def test_triples_keep_the_form_that_production_gave_them(traced):
    prompt = f"(Ada)-[tutors]->(Bo)\n(Ada)-[likes]->(Cy)\n{ASKED}"
    (problem,) = traced(
        prompt=prompt, triples=[["Ada", "likes", "Cy"], ["Ada", "tutors", "Bo"]]
    ).problems
    assert sent(problem, problem.facts[1:])[1] == f"(Ada)-[likes]->(Cy)\n{ASKED}"


def test_a_template_has_a_place_for_each_section_and_survives_prune(traced, load):
    sections = {
        "graph": [["Ada", "tutors", "Bo"]],
        "notes": ["One.", {"title": "T", "text": "Two."}],
    }
    corpus = traced(
        system="Be brief.", prompt="{notes}\n--\n{graph}\n{question}\n", sections=sections
    )
    (problem,) = corpus.problems
    assert sent(problem) == ("Be brief.", f"One.\n\nT: Two.\n--\n- Ada tutors: Bo\n{ASKED}\n")
    assert load("pruned.jsonl", problem_line(problem, corpus.domain)).problems == (problem,)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"prompt": "{question}", "passages": ["a"]}, "no place for the context"),
        ({"prompt": "{facts}", "passages": ["a"]}, "lacks {question}"),
        ({"prompt": "{triples}{question}", "passages": ["a"]}, "no place for its passages"),
        ({"context": BLOCKS["lines"][:70]}, "not valid JSON"),
        ({"passages": [str(n) for n in range(2001)]}, "limits are 2,000"),
    ],
)
def test_a_trace_that_cannot_be_replayed_is_refused(traced, row, message):
    with pytest.raises(InputError, match=f"line 1.*{message}"):
        traced(**row)


def test_columns_that_only_name_a_prompt_and_a_system_change_nothing(traced):
    triples = [["Ada", "tutors", "Bo"]]
    named = traced(triples=triples, prompt="v2", system="gpt-4o mini")
    assert named.content_hash == traced(triples=triples).content_hash
    assert "Ignored: system" in named.notes[0] and "prompt is not sent" in named.notes[1]


def test_every_condition_shows_passages_or_says_why_not(load):
    rows = [
        {
            "question": f"Who is {n}?",
            "triples": [[n, "in", f"{n}ton"]],
            "passages": [f"{n} {i}." for i in range(5)],
        }
        for n in ("Ada", "Bo")
    ]
    corpus, skipped = load("p.json", json.dumps(rows)), {}
    for condition in (c for e in EXPERIMENTS.values() for c in e.conditions(corpus.domain)):
        try:
            assert apply(condition, corpus.problems[0], corpus).prompt(corpus.domain.prompt)
        except NotApplicable as reason:
            skipped[str(condition)] = str(reason)
    assert all("passages" in skipped[name] for name in ("shuffled", "2hop", "keep:degree:1"))
    assert not {"random", "sparse", "renamed", "distractors:4", "keep:novelty:1"} & skipped.keys()
    shown = (
        apply(Condition.parse(c), corpus.problems[0], corpus)
        for c in ("only:triples", "without:triples")
    )
    assert [len(context.facts) for context in shown] == [1, 5]


def test_renaming_leaves_no_name_anywhere(traced):
    passage = "LOVELACE met Charles Babbage. Then lovelace\u2019s notes reached Turin, said Byron."
    corpus = traced(
        system="You advise Ada Lovelace.",
        prompt="{facts}\n{question}",
        triples=[
            ["Ada Lovelace", "child of", "Lord Byron"],
            ["Anne Byron", "raised", "Ada Lovelace"],
        ],
        passages=[{"title": "Analytical Engine", "text": passage}],
    )
    prompt = apply(Condition.of("renamed"), corpus.problems[0], corpus).prompt("").lower()
    names = [
        "ada",
        "lovelace",
        "byron",
        "charles",
        "babbage",
        "turin",
        "analytical",
        "engine",
        "anne",
    ]
    assert not any(f" {name}" in f" {prompt}".replace("\n", " ") for name in names)
    assert "notes reached" in prompt


def test_a_study_sends_production_its_own_request_through_any_solver(study, server, write):
    system = f"Data:\n{BLOCKS['lines']}"
    data = write(
        "t.jsonl",
        json.dumps({"question": ASKED, "system": system, "prompt": ASKED, "response": "Cy"}),
    )
    solver = write(
        "own.py",
        "from inspect_ai.solver import generate, solver\n\n"
        "@solver\ndef own():\n    return generate()\n",
    )
    server.answer = lambda prompt: "Bo"
    study("--data", data, "--condition", "only:chunks", "--replicates", 1, "--solver", solver)
    requests = [tuple(m["content"] for m in body["messages"]) for body in server.requests]
    assert requests.count((system, ASKED)) == 1
    assert any("Second chunk" in s and "Meets" not in s for s, _ in requests)
    results = (study.out / "results.json").read_text()
    assert "the replay agrees 0% with the recorded reply" in results
    assert "Agreement with the recorded reply" in (study.out / "report.html").read_text()


def test_explain_sends_it_too_and_finds_the_passage(server, write, tmp_path):
    system = "Data:\n[1] Ada tutors Bo.\n[2] Cy sails.\n[3] Di rows."
    row = {
        "question": ASKED,
        "system": system,
        "passages": ["Ada tutors Bo.", "Cy sails.", "Di rows."],
    }
    server.answer = lambda _: "Bo" if "tutors Bo" in str(server.requests[-1]) else "I do not know."
    flags = ["--data", write("t.jsonl", json.dumps(row)), "--out", str(tmp_path / "out")]
    flags += ["--model", "vllm/planted", "--signal", "text", "--max-connections", "1"]
    assert main(["explain", *flags]) == 0
    assert (system, ASKED) in [tuple(m["content"] for m in r["messages"]) for r in server.requests]
    found = json.loads((tmp_path / "out" / "explanations.jsonl").read_text())
    assert found["kept"] == [0]
