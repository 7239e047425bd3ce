"""The search as an Inspect solver, which explains one problem a sample, and its scorer."""

from collections.abc import Sequence
from math import nan

from inspect_ai.log import read_eval_log_samples
from inspect_ai.model import ModelOutput, get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver

from whichfacts.attribution.ablations import CallFailed, Subset, shown_facts
from whichfacts.attribution.likelihood import NoLikelihood, OrderedSubset
from whichfacts.attribution.log_probs import PROVIDERS, ModelScorer, log_call, no_likelihood
from whichfacts.attribution.procedure import explain_facts
from whichfacts.attribution.target import wordings
from whichfacts.core.domain import LONG_REPLY
from whichfacts.core.explanation import Explanation, SignalName
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.prompts import render
from whichfacts.metrics.referee import Referee
from whichfacts.models.client import Client, client_for
from whichfacts.models.journal import RECORD
from whichfacts.models.judge import bound_judge
from whichfacts.models.requests import Call, chat

_STORED = f"{RECORD}:explanation"
_CUT_OFF = "the reply was cut off at the token limit, so raise --max-tokens"


@solver
def search_facts(
    template: str,
    verbalizer: str,
    budget: int,
    signal: SignalName | None,
    cache: str | bool,
    target: str | None = None,
    entailment: bool = True,
    max_tokens: int = LONG_REPLY,
    sentences: bool = False,
) -> Solver:
    """Explain the sample's problem, and store the explanation in the sample."""
    scorers: dict[Client, ModelScorer] = {}

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        problem = Problem.from_json(state.metadata["problem"])
        client = client_for(get_model(), cache, max_tokens)
        model, demanded = str(client.model), signal == "likelihood"
        scorable = signal != "text" and model.partition("/")[0] in PROVIDERS
        if demanded and not scorable:
            raise no_likelihood(model)
        if scorable and client not in scorers:
            scorers[client] = ModelScorer(client)

        def prompt(subset: Subset, replicate: int) -> str:
            facts = shown_facts(problem, subset, replicate)
            return render(template, problem, facts, verbalizer)

        async def answer(facts: list[Fact], replicate: int) -> str:
            messages = chat(render(template, problem, facts, verbalizer))
            reply = await client.reply_to(Call(messages, replicate))
            slots = sorted(fact.slot for fact in facts)
            call = {"facts": slots, "replicate": replicate, "status": reply.status}
            log_call(call | {"answer": reply.text})
            if not reply.ok:
                raise CallFailed(reply.reason)
            if reply.truncated:
                raise CallFailed(_CUT_OFF)
            return reply.text

        async def score(
            requests: Sequence[OrderedSubset], text: str
        ) -> list[Sequence[float] | CallFailed]:
            prompts = [prompt(*request) for request in requests]
            try:
                return await scorers[client](prompts, text, demanded=demanded)
            except NoLikelihood:
                if demanded:
                    raise no_likelihood(model) from None
                raise

        found = await explain_facts(
            problem,
            answer,
            budget,
            sentences=sentences,
            scorer=score if scorable else None,
            style=verbalizer,
            target=wordings(problem, target),
            referee=Referee(problem, bound_judge(cache), entailment, brief_only=False),
            insists=demanded,
        )
        state.store.set(_STORED, found.to_json())
        state.messages = chat(prompt(frozenset(found.candidate), 1))
        state.output = ModelOutput.from_content(model, found.pruned_answer)
        state.messages.append(state.output.message)
        return state

    return solve


@scorer(metrics={"*": [mean(), stderr()]})
def subgraph() -> Scorer:
    """Whether the subgraph was verified, its share of the facts and tokens, and the calls made."""

    async def score(state: TaskState, target: Target) -> Score:
        found = Explanation.from_json(state.store.get(_STORED))
        verified = found.verdict == "verified"
        value = {
            "verified": float(verified),
            "kept": len(found.kept) / len(found.facts) if verified else nan,
            "token_saving": 1 - found.kept_tokens / found.full_tokens if verified else nan,
            "calls": found.calls,
        }
        return Score(value=value, answer=found.verdict)

    return score


def read_explanations(location: str) -> dict[str, Explanation]:
    """The explanations in a log of the task, by the id of their problem."""
    samples = read_eval_log_samples(
        location, all_samples_required=False, exclude_fields={"events", "attachments"}
    )
    found = (Explanation.from_json(s.store[_STORED]) for s in samples if _STORED in s.store)
    return {explanation.id: explanation for explanation in found}
