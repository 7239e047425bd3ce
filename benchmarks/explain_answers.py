"""How often `explain` verifies a subgraph for a real model, and whether that subgraph is right.

    python benchmarks/explain_answers.py FILE... --work FOLDER

A file is as `small_graphs` takes it. The questions are the first that the model answers rightly
from the full graph. FOLDER keeps every reply, so the run can be stopped and continued.
"""

import argparse
import asyncio
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import fmean

from batched_model import BatchedModel
from small_graphs import Memory, small_graphs

from whichfacts.attribution.ablations import CallFailed, shown_facts
from whichfacts.attribution.procedure import explain_problem
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.hashing import digest
from whichfacts.metrics.meaning import answer_match

UNSEEN = range(1000, 1004)
"""Replicates, and so orders of facts, that `explain` never reaches."""


class Subject:
    """The model on one case."""

    def __init__(self, case, model):
        self.case, self.model = case, model
        facts = tuple(Fact(*triple) for triple in case.triples)
        self.problem = Problem(case.id, case.question, facts, answers=tuple(case.answers))

    async def reply(self, subset, replicate):
        shown = shown_facts(self.problem, frozenset(subset), replicate)
        return await self.model.reply(self.case.prompt([self.case.triples[f.slot] for f in shown]))

    async def answer(self, subset, replicate):
        text, cut_off = await self.reply(subset, replicate)
        if cut_off or not text:
            raise CallFailed("the reply was cut off")
        return text

    async def is_right(self, subset, replicate):
        text, cut_off = await self.reply(subset, replicate)
        return not cut_off and answer_match(self.case.question, text, self.case.answers) == 1

    async def measure(self, mode, budget):
        """The explanation, and whether its kept facts are right in each unseen order."""
        problem = replace(self.problem, answers=()) if mode == "no-gold" else self.problem
        target = self.problem.answers if mode == "target-gold" else None
        found = await explain_problem(problem, self.answer, budget, target=target)
        orders = UNSEEN if found.verdict == "verified" else ()
        right = await asyncio.gather(*(self.is_right(found.kept, order) for order in orders))
        print(
            self.case.id, found.verdict, found.kept, found.target, right, found.reason, flush=True
        )
        return found, right


async def run(args):
    memory = Memory(args.work / f"{digest(args.model, args.max_tokens)}.jsonl")
    model = BatchedModel(args.model, args.max_tokens, memory)
    cases, subjects, tried = small_graphs(args.files, args.facts), [], 0
    while batch := [Subject(case, model) for case in islice(cases, args.limit - len(subjects))]:
        right = await asyncio.gather(*(s.is_right(range(args.facts), 1) for s in batch))
        subjects += [subject for subject, good in zip(batch, right, strict=True) if good]
        tried += len(batch)
    turns = asyncio.Semaphore(args.at_once)

    async def measure(subject):
        async with turns:
            return await subject.measure(args.mode, args.budget)

    results = await asyncio.gather(*map(measure, subjects))

    print(f"{len(subjects)} of {tried} answered rightly:", Counter(e.verdict for e, _ in results))
    print(f"mean calls: {fmean(found.calls for found, _ in results):.1f}")
    verified = [(s, e, right) for s, (e, right) in zip(subjects, results, strict=True) if right]
    print(f"right in every unseen order: {sum(all(right) for *_, right in verified)}")
    print(f"right, of all unseen orders: {fmean(fmean(right) for *_, right in verified):.3f}")
    print(f"mean facts kept: {fmean(len(found.kept) for _, found, _ in verified):.1f}")
    print(f"keep a gold fact: {sum(bool(s.case.gold & {*e.kept}) for s, e, _ in verified)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--mode", choices=["default", "no-gold", "target-gold"], default="default")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--limit", type=int, default=30)
    parser.add_argument("--at-once", type=int, default=30, help="problems that share a batch")
    parser.add_argument("--facts", type=int, default=8)
    parser.add_argument("--budget", type=int, default=64)
    parser.add_argument("--max-tokens", type=int, default=48)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    asyncio.run(run(args))


if __name__ == "__main__":
    main()
