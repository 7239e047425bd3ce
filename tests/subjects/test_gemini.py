"""The Gemini entry, through the real google-genai client."""

import pytest
from servers import Raw, gemini_reply

THOUGHT = {"text": "silicon anode, binder...", "thought": True}


@pytest.fixture
def gemini(server, study, monkeypatch):
    monkeypatch.setenv("GOOGLE_BASE_URL", server.url)
    monkeypatch.setenv("GOOGLE_API_KEY", "a-dummy-key")
    small = "--experiment", "baseline", "--limit", 1, "--replicates", 1
    return lambda *flags: study("--model", "gemini-2.5-flash", *small, *flags)


def test_the_thinking_budget_is_sent_and_thoughts_are_not_scored(server, gemini):
    server.answer = lambda prompt: gemini_reply([THOUGHT, {"text": "Unclear."}])
    trials = gemini()
    assert set(trials["output"]) == {"Unclear."}
    config = server.requests[0]["generationConfig"]
    thinking = config["thinkingConfig"]
    assert thinking.get("thinkingBudget", thinking.get("thinking_budget")) == 1024
    assert (config["maxOutputTokens"], config["temperature"]) == (1280, 0)


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (gemini_reply([THOUGHT], "MAX_TOKENS"), "empty"),
        (gemini_reply([]), "empty"),
        (gemini_reply([], "SAFETY"), "blocked"),
        (gemini_reply([], "RECITATION"), "blocked"),
        (Raw({"promptFeedback": {"blockReason": "SAFETY"}}), "blocked"),
        (Raw({}), "empty"),
    ],
    ids=["thoughts only", "no parts", "safety", "recitation", "prompt blocked", "no candidates"],
)
def test_silent_failures_are_unscored(server, gemini, reply, status):
    server.answer = lambda prompt: reply
    trials = gemini()
    assert list(trials["status"]) == [status, status]
    assert trials[["output", "trr", "trr_ref", "rfs_ref", "ktc_ref"]].isna().all().all()
