import asyncio
import json
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import pytest
from inspect_ai.log import read_eval_log
from servers import facts_in, failure

import whichfacts
from whichfacts.cli import main
from whichfacts.core.search_plan import place_in_order

KEY = "stores"
LAX = "--max-loss", "20"
FOUR = "--selector", "order", "-k", 4


def depots(write, n=30, place=2, answers=True, every=None):
    """Twelve facts for each depot. The answer is at `place`, or last in one of `every`."""
    rows = []
    for i in range(n):
        facts = [[f"Depot {i}", f"has gate {j}", f"gate{i}x{j}"] for j in range(11)]
        facts.insert(11 if every and i % every == 0 else place, [f"Depot {i}", KEY, f"Zorbium{i}"])
        row = {"id": f"d{i}", "question": f"What is kept at Depot {i}?", "triples": facts}
        rows.append(row | {"entities": [f"Depot {i}"], "answers": [f"Zorbium{i}"] * answers})
    return write("depots.jsonl", "\n".join(map(json.dumps, rows)))


def reader(prompt):
    found = [fact.rpartition(": ")[2] for fact in facts_in(prompt) if KEY in fact]
    return found[0] if found else "I do not know."


def said(text):
    return " ".join(text.split())


@pytest.fixture
def budget(server, tmp_path):
    """Runs `whichfacts budget`, and gives the recommendation of results.json.

    Its limit is one that a few problems can show. `limit=()` leaves the command's own.
    """
    server.answer = reader

    def run(data, *flags, code=0, limit=LAX):
        usual = ["--model", "vllm/planted", "--encoder", "none", "--out", str(run.out)]
        assert main(["budget", "--data", data, *usual, *limit, *map(str, flags)]) == code
        results = run.out / "results.json"
        return json.loads(results.read_text())["recommendations"][0] if results.exists() else None

    run.out = tmp_path / "search"
    return run


def test_it_certifies_the_least_context_and_the_logs_alone_say_the_same(
    budget, server, write, tmp_path, capsys
):
    data, flags = depots(write, 48), ["--selector", "order", "-k", 2, "-k", 4, "-k", 8, "--check"]
    budget(data, *flags[:-1], "--dry-run")
    least, most = map(int, re.findall(r"at \w+ (\d+) requests", capsys.readouterr().out))
    assert (server.requests, most) == ([], 5 * 40)  # eight order the candidates

    found = budget(data, *flags)
    assert found == {
        **{"model": "vllm/planted", "verdict": "sufficient", "selector": "order", "k": 4},
        "selector_digest": None,
        **{"unit": "facts", "token_saving": pytest.approx(2 / 3, abs=0.03), "metric": "correct"},
        **{"n": 20, "requests": len(server.prompts)},
        **{"loss": 0, "loss_bound": pytest.approx(18, abs=1)},
    }
    sent = len(server.prompts)
    assert least <= len(set(server.prompts)) == sent < 75

    printed = capsys.readouterr().out
    assert "0% with no context, 100% with all of it and 100% with 4 facts" in " ".join(
        printed.split()
    )
    row = json.loads(Path(data).read_text().splitlines()[0])
    given = {"question": row["question"], "items": row["triples"], "entities": row["entities"]}
    line = printed.strip().splitlines()[-1]
    assert eval(line, {"whichfacts": whichfacts, **given}) == row["triples"][:4]
    assert "whichfacts.prune(question, items" in (budget.out / "report.html").read_text()

    assert budget(data, *flags[:-1]) == found
    assert len(server.prompts) == sent
    shutil.copytree(budget.out, tmp_path / "copy", ignore=shutil.ignore_patterns("*.json*"))
    assert main(["report", str(tmp_path / "copy")]) == 0
    again = json.loads((tmp_path / "copy" / "results.json").read_text())
    assert (again["recommendations"], again["budgets"]) == ([found], [])

    assert main(["report", str(tmp_path / "copy"), "--max-loss", "10"]) == 0
    assert "Give `whichfacts budget` that --max-loss to go on" in said(capsys.readouterr().out)

    # A search that the stored trials decide adds no log, and is still the one that is reported.
    assert budget(data, *FOUR, "--max-loss", 30)["n"] == found["n"]
    assert whichfacts.read_trials(budget.out).searches["vllm/planted"].limit.max_loss == 30
    assert len(server.prompts) == sent


def test_a_flawless_candidate_takes_the_problems_that_were_foretold(budget, server, write, capsys):
    data, foretold = (
        depots(write, 120),
        "stay within 5 points of the full context, a candidate needs 69 problems",
    )
    budget(data, *FOUR, "--dry-run", limit=())
    assert foretold in said(capsys.readouterr().out)
    found = budget(data, *FOUR, limit=())
    printed = capsys.readouterr()
    assert foretold in said(printed.err)
    assert (found["verdict"], found["n"], found["loss"]) == ("sufficient", 69, 0)
    assert len(server.prompts) <= 200
    assert "lost 0 points on 69 problems; with 95% confidence it loses at most 5 points." in said(
        printed.out
    )


def test_a_tenth_of_the_answers_lost_is_no_certificate_until_the_user_accepts_it(
    budget, server, write, capsys
):
    found = budget(depots(write, 100, every=10), *FOUR, "--check", code=1, limit=())
    assert found["verdict"] != "sufficient"
    assert 5 < found["loss"] < found["loss_bound"] < 30
    printed = capsys.readouterr()
    for stream in printed:
        assert "prunes the answer away for 10 of 100 questions (10%)" in said(stream)
    assert "The closest, 4 facts by order, saves" in said(printed.out)
    assert "would refute it" in said(printed.out)
    assert "whichfacts.prune" not in printed.out

    sent = len(server.prompts)
    accepted = re.search(r"on this folder with --max-loss ([\d.]+)\.", said(printed.out))[1]
    assert main(["report", str(budget.out), "--max-loss", accepted]) == 0
    (again,) = json.loads((budget.out / "results.json").read_text())["recommendations"]
    assert (again["verdict"], again["loss_bound"]) == ("sufficient", found["loss_bound"])
    assert len(server.prompts) == sent


def test_three_questions_under_sixty_ids_are_three_problems(budget, write, capsys):
    rows = [json.loads(line) for line in Path(depots(write, 3)).read_text().splitlines()] * 20
    traffic = "\n".join(json.dumps(row | {"id": f"t{i}"}) for i, row in enumerate(rows))
    found = budget(write("traffic.jsonl", traffic), *FOUR)
    assert (found["verdict"], found["n"]) == ("inconclusive", 3)
    assert "about 16 problems would show it" in said(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda prompt: (f"Let me see. {reader(prompt)} and", "length"), "Raise --max-tokens"),
        (lambda prompt: "I cannot help with that.", "answers nothing, with or without"),
    ],
)
def test_unfinished_reasoning_and_refusals_get_their_cause_and_no_verdict(
    budget, server, write, capsys, answer, cause
):
    server.answer = answer
    found = budget(depots(write), *FOUR)
    assert (found["verdict"], found["loss_bound"]) == ("inconclusive", None)
    assert cause in said(capsys.readouterr().out)


def test_failed_replies_count_against_a_candidate_and_fail_the_check(budget, server, write):
    def breaks(prompt):
        odd = int(re.search(r"Depot (\d+)\?", prompt)[1]) % 2
        return "" if odd and len(facts_in(prompt)) == 4 else reader(prompt)

    server.answer = breaks
    found = budget(depots(write), "--selector", "order", "-k", 4, "--check", code=1)
    assert (found["verdict"], found["selector"]) == ("needs_full_graph", None)


def test_without_gold_it_goes_by_agreement_under_a_running_loop(server, write, tmp_path):
    server.answer = reader

    async def search():
        return whichfacts.find_budget(
            model="vllm/planted",
            data=depots(write, answers=False),
            out=tmp_path / "out",
            selector=["random", "order"],
            k=[1, 3],
            max_loss=20,
            encoder="none",
        )

    result = asyncio.run(search())
    (found,) = result.recommendations
    assert (found.verdict, found.selector, found.k) == ("sufficient", "order", 3)
    assert found.metric == "agrees"
    assert any("at random" in sentence for sentence in result.summaries[0].answers[2].sentences)


def asked_in_full(server):
    """How often each depot's question was put with all of its facts."""
    whole = (prompt for prompt in server.prompts if len(facts_in(prompt)) == 12)
    return Counter(int(re.search(r"Depot (\d+)\?", prompt)[1]) for prompt in whole)


def test_without_gold_a_flawless_candidate_takes_few_reruns_and_resumes(budget, server, write):
    data = depots(write, 120, answers=False)
    assert budget(data, *FOUR, limit=("--max-loss", "12"))["verdict"] == "sufficient"
    found = budget(data, *FOUR, limit=())
    assert (found["verdict"], found["metric"]) == ("sufficient", "agrees")
    assert (found["n"], found["loss"]) == (69, 0)
    assert Counter(asked_in_full(server).values()) == {2: 16, 1: 69 - 16}
    assert found["requests"] == len(server.prompts) <= 200
    assert not list(budget.out.glob("superseded/*.eval"))


def late_depots():
    """Those of forty that a search tests after its first sixteen."""
    return sorted(range(40), key=lambda i: place_in_order(f"d{i}"))[16:]


def test_a_rerun_is_made_up_for_where_the_candidate_differs(budget, server, write):
    odd = late_depots()[1]

    def slips(prompt):
        pruned = len(facts_in(prompt)) == 4
        return "Gravel." if pruned and f"Depot {odd}?" in prompt else reader(prompt)

    server.answer = slips
    found = budget(depots(write, 40, answers=False), *FOUR, limit=("--max-loss", "10"))
    assert (found["n"], found["loss"]) == (40, 2.5)
    assert [depot for depot in late_depots() if asked_in_full(server)[depot] == 2] == [odd]
    assert "each counts once" not in (budget.out / "results.json").read_text()


def test_once_a_rerun_differs_every_problem_gets_one(budget, server, write):
    odd, slipped = late_depots()[1], []

    def wavers(prompt):
        if f"Depot {odd}?" in prompt and len(facts_in(prompt)) == 12 and not slipped:
            slipped.append(prompt)
            return "Gravel."
        return reader(prompt)

    server.answer = wavers
    found = budget(depots(write, 40, answers=False), *FOUR, limit=("--max-loss", "10"))
    assert set(asked_in_full(server).values()) == {2}
    assert found["loss"] == pytest.approx(-100 / found["n"])  # the rerun sides with the candidate


def test_where_the_full_context_never_fits_it_gives_a_command_that_compares_the_rest(
    budget, server, write, capsys
):
    too_long = failure(400, "This model's maximum context length is 99 tokens")
    server.answer = lambda prompt: too_long  # whichever tasks send the first eight requests
    assert budget(depots(write, 12), *FOUR, "-k", 2, code=1) is None
    assert len(server.prompts) == 8
    *message, command = capsys.readouterr().err.splitlines()
    assert "does not fit the model's context" in message[-2]
    assert "can still compare pruned contexts" in message[-1]

    server.answer = lambda prompt: too_long if len(facts_in(prompt)) > 8 else reader(prompt)
    program, *words = shlex.split(command)
    assert (program, main(words)) == ("whichfacts", 0)
    results = json.loads(Path(words[-1], "results.json").read_text())
    (tested,) = (c for c in results["contrasts"] if c["metric"] == "correct")
    assert (tested["a"], tested["b"], tested["delta"]) == ("keep:order:4", "keep:order:2", 1)


def test_a_search_reads_each_log_once(budget, write, monkeypatch):
    read = Counter()

    def counted(path, *args, **keywords):
        read[Path(path).name] += 1
        return read_eval_log(path, *args, **keywords)

    monkeypatch.setattr("whichfacts.runs.log_file.read_eval_log", counted)
    budget(depots(write, 16), *FOUR)
    assert read == dict.fromkeys((log.name for log in budget.out.glob("*.eval")), 1)


def test_it_stops_at_the_cost_and_goes_on_without_asking_twice(
    budget, server, write, monkeypatch, capsys
):
    entry = '[models.paid]\nmodel = "vllm/planted"\nprice = { input = 1000.0, output = 0.0 }'
    monkeypatch.setenv("WHICHFACTS_MODELS", write("models.toml", entry))
    data = depots(write)

    def run(*flags):
        usual = [
            "--model",
            "paid",
            "--encoder",
            "none",
            "--selector",
            "order",
            "-k",
            "4",
        ]
        return main(["budget", "--data", data, "--out", str(budget.out), *usual, *LAX, *flags])

    assert run("--max-cost", "2.5", "--check") == 1
    assert 0 < len(server.prompts) < 57
    assert "The same command goes on" in " ".join(capsys.readouterr().out.split())
    assert run() == 0
    assert len(set(server.prompts)) == len(server.prompts)
    assert re.search(r"per thousand questions, or \$\d", " ".join(capsys.readouterr().out.split()))


def test_a_dry_run_says_which_gold_answers_take_a_judge(budget, write, capsys):
    rows = [json.loads(line) for line in Path(depots(write)).read_text().splitlines()]
    for row in rows[:20]:
        row["answers"] = ["It is kept dry, and well away from the gates, all the year round. " * 4]
    budget(write("long.jsonl", "\n".join(map(json.dumps, rows))), "--dry-run")
    notes = " ".join(capsys.readouterr().err.split())
    assert "Left out 10 problems that can be graded" in notes
    assert "gold answers of 20 problems need an encoder or --judge" in notes


def test_problems_that_a_selector_learned_from_are_never_sent(budget, server, write, tmp_path):
    data, learned = depots(write, 36), str(tmp_path / "depots.json")
    assert main(["learn", "--data", data, "--limit", "12", "--out", learned]) == 0
    assert budget(data, "--selector", learned, "-k", 1, "--limit", 12, code=2) is None

    def distracted(prompt):
        return reader(prompt) if len(facts_in(prompt)) == 1 else "Gravel."

    server.answer = distracted
    found = budget(data, "--selector", learned, "-k", 1)
    assert (found["verdict"], found["selector"]) == ("sufficient", learned)
    assert min(int(re.search(r"Depot (\d+)\?", prompt)[1]) for prompt in server.prompts) >= 12
    assert "Pruning raises this model" in (budget.out / "report.html").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--selector", "random"], "only a control"),
        (["-k", "12"], "No size saves"),
        (["--max-loss", "0.05"], "max_loss is in points"),
        (["--margin", "80"], "margin must lie"),
        (["--max-cost", "1"], "needs the price"),
    ],
)
def test_bad_input_sends_nothing(budget, server, write, capsys, flags, message):
    budget(depots(write), *flags, code=2)
    assert message in capsys.readouterr().err
    assert not server.requests
