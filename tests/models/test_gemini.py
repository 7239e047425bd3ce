"""The Gemini entry, through the real google-genai client."""

from typing import get_args

import pytest
from google.genai.interactions import Model as SdkModel
from inspect_ai.model import get_model_info
from servers import Raw, gemini_reply

from whichfacts.models.registry import load_registry

THOUGHT = {"text": "silicon anode, binder...", "thought": True}


@pytest.fixture
def gemini(server, study, monkeypatch):
    monkeypatch.setenv("GOOGLE_BASE_URL", server.url)
    monkeypatch.setenv("GOOGLE_API_KEY", "a-dummy-key")
    small = "--experiment", "baseline", "--limit", 1, "--replicates", 1
    return lambda model="gemini-2.5-flash", code=0: study("--model", model, *small, code=code)


def test_the_thinking_budget_is_sent_and_thoughts_are_not_scored(server, gemini):
    server.answer = lambda prompt: gemini_reply([THOUGHT, {"text": "Unclear."}])
    trials = gemini()
    assert set(trials["output"]) == {"Unclear."}
    config = server.requests[0]["generationConfig"]
    thinking = config["thinkingConfig"]
    assert thinking.get("thinkingBudget", thinking.get("thinking_budget")) == 1024
    assert (config["maxOutputTokens"], config["temperature"]) == (1280, 0)


def test_the_entries_are_models_that_inspect_and_the_sdk_know():
    known = str(get_args(SdkModel))
    for spec in (spec for spec in load_registry().values() if spec.provider == "google"):
        assert spec.config["max_tokens"] <= get_model_info(spec.model).output_tokens
        assert repr(spec.name) in known


def test_a_current_entry_sends_a_thinking_level(server, gemini):
    gemini("gemini-4-neon")
    assert "LOW" in server.requests[0]["generationConfig"]["thinkingConfig"].values()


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
    trials = gemini(code=1)
    assert list(trials["status"]) == [status, status]
    assert trials[["output", "trr", "trr_ref", "rfs_ref", "ktc_ref"]].isna().all().all()
