"""From recorded prompts to a budget file, the printed line, and a check of it later on."""

import json
import re
import shutil
from pathlib import Path

import pytest

import whichfacts
from whichfacts.cli import main

MODEL = "--model", "vllm/planted"


def traces(write, n=24, others=3, opening="Answer from these.", tag="doc", name="traces.jsonl"):
    rows = []
    for i in range(n):
        texts = [f"Gate {j} of yard {i} is painted green." for j in range(others)]
        texts.insert(1, f"Depot {i} keeps Zorbium{i} in a shed.")
        system = "\n".join([opening, *(f"<{tag}>{text}</{tag}>" for text in texts)])
        question = f"What does Depot {i} keep?"
        messages = [{"role": "user", "content": f"{system}\n\n{question}"}]
        rows.append({"question": question, "answer": f"Zorbium{i}", "messages": messages})
    return write(name, "\n".join(map(json.dumps, rows))), rows


@pytest.fixture
def shipped(server, write, tmp_path, monkeypatch, capsys):
    """The rows of a search that has certified one passage, in the folder `search`."""
    monkeypatch.chdir(tmp_path)
    server.answer = reply
    data, rows = traces(write)
    flags = ["--data", data, "--selector", "bm25", "-k", "1", "--max-loss", "20"]
    assert main(["budget", *MODEL, *flags, "--encoder", "none", "--out", "search"]) == 0
    return rows


def reply(prompt):
    found = re.search(r"Zorbium\d+", prompt)
    return found[0] if found else "I do not know."


def check(capsys, data, *flags, code):
    capsys.readouterr()
    assert main(["check", "search/budget.json", "--data", data, *flags]) == code
    return capsys.readouterr().out


def test_the_printed_line_gives_what_was_sent_and_a_check_asks_afresh(
    shipped, server, write, capsys
):
    line = capsys.readouterr().out.strip().splitlines()[-1]
    assert line == 'whichfacts.prune_prompt(question, prompt, budget="search/budget.json")'
    sent = [request["messages"] for request in server.requests]
    shorter = [
        eval(line, {"whichfacts": whichfacts, "prompt": row["messages"], **row}) for row in shipped
    ]
    assert sum(own in sent for own in shorter) >= 16
    assert {own[0]["content"].count("<doc>") for own in shorter} == {1}
    before = Path("search/budget.json").read_bytes()
    certificate = json.loads(before)["certificate"]
    assert (certificate["model"], certificate["max_loss"]) == ("vllm/planted", 20)
    assert 0 < certificate["loss_bound"] <= 20 and re.fullmatch(r"\d+-\d+-\d+", certificate["date"])

    for _ in range(2):
        server.requests.clear()
        said = check(capsys, "traces.jsonl", code=0)
        assert said.startswith("The certificate holds") and "have not changed" in said
        assert len(server.requests) >= 32
    assert "Not checked" in check(capsys, "traces.jsonl", "--dry-run", code=1)
    check(capsys, "traces.jsonl", "--out", "search", code=2)
    assert main(["report", "search"]) == 0
    assert Path("search/budget.json").read_bytes() == before


def test_a_check_tells_refuted_from_too_few_and_says_what_changed(shipped, server, write, capsys):
    few, _ = traces(write, 6, others=9, opening="Use only these.", name="few.jsonl")
    said = check(capsys, few, "--model", "vllm/other", code=1)
    assert said.startswith("Too few questions: 6 ")
    for change in ("from vllm/planted to vllm/other", "prompt's own wording", "context's size"):
        assert change in said

    moved, _ = traces(write, tag="passage", name="moved.jsonl")
    assert check(capsys, moved, code=1).startswith("Outdated: the budget's layout")

    server.answer = lambda prompt: reply(prompt) if "Gate" in prompt else "No."
    assert check(capsys, "traces.jsonl", code=1).startswith("Refuted")


def test_a_budget_outlives_later_results_in_its_folder(shipped, capsys):
    first = Path("search/budget.json").read_bytes()
    assert main(["report", "search", "--max-loss", "1"]) == 0
    assert "is of earlier results" in capsys.readouterr().err
    assert main(["report", "search", "--max-loss", "30"]) == 0
    assert [path.read_bytes() for path in Path("search/superseded").iterdir()] == [first]


def test_a_learned_selector_travels_inside_the_budget(server, write, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(Path(__file__).parents[1] / "stored/selector-1.json", "mine.json")
    server.answer = reply
    data, rows = traces(write)
    flags = ["--data", data, "--selector", "mine.json", "-k", "1", "--max-loss", "20"]
    assert main(["budget", *MODEL, *flags, "--encoder", "none", "--out", "search"]) == 0
    asked = rows[0]["question"], rows[0]["messages"]
    expected = whichfacts.prune_prompt(*asked, selector="mine.json", k=1)
    Path("mine.json").unlink()
    assert whichfacts.prune_prompt(*asked, budget="search/budget.json") == expected != asked[1]
    assert check(capsys, data, code=0).startswith("The certificate holds")


@pytest.mark.parametrize(("selector", "needed"), [("paths", True), ("order", False)])
def test_the_line_takes_entities_only_if_they_matter(server, write, capsys, selector, needed):
    def row(i):
        facts = [[f"Yard {j}", "keeps", f"Zorbium{i}{j}"] for j in range(4)]
        own = i % 4 if needed else 0
        return {"question": f"What does it keep on day {i}?", "triples": facts} | {
            "entities": [f"Yard {own}"],
            "answer": facts[own][2],
        }

    server.answer = reply
    data = write("rows.jsonl", "\n".join(json.dumps(row(i)) for i in range(24)))
    flags = ["--data", data, "--selector", selector, "-k", "1", "--max-loss", "20"]
    assert main(["budget", *MODEL, *flags, "--encoder", "none", "--out", f"{data}-out"]) == 0
    line = capsys.readouterr().out.strip().splitlines()[-1]
    assert ("entities=" in line) == needed
    given = row(2) | {"whichfacts": whichfacts, "items": row(2)["triples"]}
    assert [triple[2] for triple in eval(line, given)] == [given["answer"]]
