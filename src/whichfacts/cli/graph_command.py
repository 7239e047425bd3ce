"""`whichfacts graph`."""

import json
from argparse import ArgumentParser, Namespace
from textwrap import shorten
from typing import cast

from whichfacts.cli.setup_options import add_setup_options, keywords
from whichfacts.core.conditions import Condition
from whichfacts.core.errors import InputError, printable, tell, whole_number
from whichfacts.core.facts import Fact
from whichfacts.core.prompts import Context, messages
from whichfacts.experiments.steps import checked
from whichfacts.experiments.task import TaskOptions
from whichfacts.runs.runner import load_setup


def add_arguments(parser: ArgumentParser) -> None:
    """The flags of `graph`."""
    add = parser.add_argument
    add("--condition", default="full", metavar="C", help="as shuffled or keep:novelty:4")
    add("--replicate", default=1, metavar="R", help="whose order of facts to show (default: 1)")
    add("--json", action="store_true", help="print a line of JSON per problem")
    add_setup_options(parser)


def run(args: Namespace) -> int:
    """Print each problem's facts and prompt under a condition."""
    condition = checked(Condition.parse(args.condition))
    replicate = whole_number("--replicate", args.replicate)
    options = keywords(args, "condition", "replicate", "json", "data", "limit")
    setup, problems = load_setup(args.data, cast(TaskOptions, options), args.limit)
    with_facts = [problem for problem in problems if problem.facts]
    trials, left_out = setup.trials(condition, with_facts, preview=True)
    if left_out and not trials:
        raise InputError(f"{condition} cannot run on {args.data}: {min(left_out.values())}.")
    contexts = {trial.problem.id: trial.context for trial in trials}
    for problem in problems:
        if problem.id in left_out:
            tell(f"note: {problem.id} is left out: {left_out[problem.id]}")
            continue
        context = contexts.get(problem.id, Context(problem, ()))
        show = _as_json if args.json else _as_text
        print(show(context, setup.template, replicate))
    return 0


def _as_json(context: Context, template: str, replicate: int) -> str:
    system, user = messages(context.prompt(template, replicate))
    return json.dumps(
        {
            "id": context.problem.id,
            "question": context.problem.question,
            "facts": [fact.to_json() for fact in context.ordered(replicate)],
            "prompt": user,
        }
        | ({"system": system} if system else {})
    )


def _as_text(context: Context, template: str, replicate: int) -> str:
    facts = context.ordered(replicate)
    width = max((len(fact.role) for fact in facts), default=0)
    rows = [
        f"{number:>4}  {fact.role:<{width}}  "
        + (f"[{fact.section}] " if fact.section else "")
        + _summary(fact)
        + (f"  ({fact.edit})" if fact.edit else "")
        for number, fact in enumerate(facts, 1)
    ]
    system, user = messages(context.prompt(template, replicate))
    prompt = [f"    system> {line}" for line in system.splitlines()]
    prompt += [f"    > {line}" for line in user.splitlines()]
    heading = f"{context.problem.id}: {context.problem.question}"
    return printable("\n".join([heading, *rows, "", *prompt, ""]))


def _summary(fact: Fact) -> str:
    """A passage is shown whole in the prompt below."""
    said = shorten(fact.description, 200) if fact.is_passage else fact.description
    return " | ".join(filter(None, (fact.subject, fact.relation, fact.object, said)))
