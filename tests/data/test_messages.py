"""Chat messages are enough, in any of their spellings, and earlier turns are sent again."""

import json

import pytest

from whichfacts.core.errors import InputError
from whichfacts.core.prompts import render, turns

ASKED = "And where does he live?"
TEXTS = ["Ada tutors Bo on Mondays.", "Bo has a home in Oslo."]
DOCUMENTS = "\n".join(f"<doc id={n}>{words}</doc>" for n, words in enumerate(TEXTS))
TURNS = [
    ("system", f"Use these.\n{DOCUMENTS}"),
    ("user", "Whom does Ada tutor? {question}"),
    ("assistant", f"<doc id=0>{TEXTS[0]}</doc> So, Bo."),
    ("user", ASKED),
]
LANGCHAIN = {"system": "system", "user": "human", "assistant": "ai"}
CLASSES = {"system": "SystemMessage", "user": "HumanMessage", "assistant": "AIMessage"}
SPELLINGS = {
    "openai": lambda role, words: {"role": role.replace("system", "developer"), "content": words},
    "parts": lambda role, words: {"role": role, "content": [{"type": "input_text", "text": words}]},
    "gemini": lambda role, words: {
        "role": role.replace("assistant", "model"),
        "parts": [{"text": words}],
    },
    "otel": lambda role, words: {"role": role, "parts": [{"type": "text", "content": words}]},
    "phoenix": lambda role, words: {"message.role": role, "message.content": words},
    "sharegpt": lambda role, words: {"from": LANGCHAIN[role].replace("ai", "gpt"), "value": words},
    "pairs": lambda role, words: [LANGCHAIN[role], words],
    "stored": lambda role, words: {"type": LANGCHAIN[role], "data": {"content": words}},
    "serialised": lambda role, words: {
        "type": "constructor",
        "id": ["langchain", "schema", "messages", CLASSES[role]],
        "kwargs": {"content": words},
    },
}


def spelled(said, spelling="openai"):
    return [SPELLINGS[spelling](role, words) for role, words in said]


@pytest.fixture
def one(load):
    return lambda **row: load("t.jsonl", json.dumps(row)).problems[0]


def sent(problem, facts):
    return turns(render("{facts}\n{question}", problem, facts))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_messages_alone_give_the_question_the_facts_and_the_reply(one, spelling):
    problem = one(messages=spelled([*TURNS, ("assistant", "In Oslo.")], spelling))
    assert (problem.question, problem.response) == (ASKED, "In Oslo.")
    assert [fact.description for fact in problem.facts] == TEXTS
    assert sent(problem, problem.facts) == TURNS
    less = ("system", f"Use these.\n<doc id=1>{TEXTS[1]}</doc>")
    assert sent(problem, problem.facts[1:]) == [less, *TURNS[1:]]


@pytest.mark.parametrize(
    "row",
    [
        {"system": TURNS[0][1], "messages": spelled(TURNS[1:]), "response": "In Oslo."},
        {
            "request": {"system": [{"text": TURNS[0][1]}], "messages": spelled(TURNS[1:])},
            "response": {"choices": [{"message": {"role": "assistant", "content": "In Oslo."}}]},
        },
        {"input": spelled(TURNS), "output": {"role": "assistant", "content": "In Oslo."}},
    ],
)
def test_a_logged_request_and_response_are_read(one, row):
    problem = one(**row)
    assert (sent(problem, problem.facts), problem.response) == (TURNS, "In Oslo.")


@pytest.mark.parametrize(
    "user",
    [
        f"{DOCUMENTS}\n\nIs any of use? Be brief.\nQuestion: {ASKED}\nAnswer:",
        f"Be brief.\n{DOCUMENTS}\n<question>{ASKED}</question>",
        f"{ASKED}\n{DOCUMENTS}\nBe brief.",
    ],
)
def test_the_question_is_told_from_the_context_in_one_message(one, user):
    problem = one(messages=spelled([("user", user)]))
    assert (problem.question, sent(problem, problem.facts)) == (ASKED, [("user", user)])


def test_a_context_in_a_later_system_message_is_found(one):
    said = [("system", "Be brief."), *TURNS[1:3], TURNS[0], TURNS[3]]
    problem = one(messages=spelled(said))
    assert sent(problem, problem.facts) == said
    assert sent(problem, ()) == [*said[:3], ("system", "Use these.\n"), said[4]]


def test_a_tools_result_is_the_context_and_joins_the_users_turn(load):
    result = json.dumps([{"text": words} for words in TEXTS])
    messages = [
        {"role": "user", "content": ASKED},
        {"role": "assistant", "content": [{"type": "tool_use", "name": "search", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "content": result}]},
    ]
    corpus = load("t.jsonl", json.dumps({"messages": messages}))
    (problem,) = corpus.problems
    assert (problem.question, [fact.description for fact in problem.facts]) == (ASKED, TEXTS)
    assert sent(problem, problem.facts) == [("user", f"{ASKED}\n\n{result}")]
    assert "results of tools" in corpus.notes[1]


def test_a_data_sets_chat_keeps_its_turns_and_gets_the_template(one):
    problem = one(input=spelled([("system", "Be brief."), *TURNS[1:]]), context=["Oslo."])
    assert sent(problem, problem.facts)[1:] == [*TURNS[1:3], ("user", f"Oslo.\n{ASKED}")]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"messages": spelled([("user", ASKED)])}, "no context is found"),
        ({"messages": spelled(TURNS), "passages": ["Cy sails."]}, "no place for the context"),
        (
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            "no text: image_url",
        ),
    ],
)
def test_messages_that_cannot_be_replayed_are_refused(one, row, message):
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        one(**row)


def test_a_study_sends_the_earlier_turns_and_a_rerun_sends_nothing(study, server, write, capsys):
    data = write("t.jsonl", json.dumps({"messages": spelled(TURNS), "answer": "Oslo"}))
    study("--data", data, "--condition", "keep:order:1", "--replicates", 1)
    requests = [[(m["role"], m["content"]) for m in body["messages"]] for body in server.requests]
    assert requests.count(TURNS) == 1
    assert [request[1:] for request in requests] == [TURNS[1:]] * 3
    capsys.readouterr()
    study("--data", data, "--condition", "keep:bm25:2", "--replicates", 1, "--dry-run")
    assert " 0 requests" in "".join(capsys.readouterr())
