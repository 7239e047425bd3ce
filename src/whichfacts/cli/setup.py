"""`graph` and `models`: what would be sent, and to whom."""

import json
from argparse import ArgumentParser, Namespace
from textwrap import shorten

from whichfacts.cli import add_flags
from whichfacts.core.conditions import Condition
from whichfacts.core.errors import InputError, printable, tell, whole_number
from whichfacts.core.facts import Fact
from whichfacts.core.options import options_in
from whichfacts.core.prompts import Context, turns
from whichfacts.experiments.steps import checked
from whichfacts.models.inspect_internals import init_dotenv
from whichfacts.models.registry import ModelSpec, load_registry, needs, resolve
from whichfacts.models.secrets import without_secrets
from whichfacts.runs.log_file import MODEL_NAME
from whichfacts.runs.runner import ProblemOptions, load_setup


def graph_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--condition", default="full", metavar="C", help="as shuffled or keep:novelty:4")
    add("--replicate", default=1, metavar="R", help="whose order of facts to show (default: 1)")
    add("--json", action="store_true", help="print a line of JSON per problem")
    add_flags(parser, ProblemOptions, without=("matcher", "encoder"))


def graph_command(args: Namespace) -> int:
    """Print each problem's facts and prompt under a condition."""
    condition = checked(Condition.parse(args.condition))
    replicate = whole_number("--replicate", args.replicate)
    options = options_in(args, ProblemOptions)
    setup, problems = load_setup(options)
    with_facts = [problem for problem in problems if problem.facts]
    trials, left_out = setup.trials(condition, with_facts, preview=True)
    if left_out and not trials:
        raise InputError(f"{condition} cannot run on {options.data}: {min(left_out.values())}.")
    contexts = {trial.problem.id: trial.context for trial in trials}
    for problem in problems:
        if problem.id in left_out:
            tell(f"note: {problem.id} is left out: {left_out[problem.id]}")
            continue
        context = contexts.get(problem.id, Context(problem, ()))
        show = _as_json if args.json else _as_text
        print(show(context, setup.template, replicate))
    if not args.json:
        _tell_roles_kept(list(contexts.values()))
    return 0


def _tell_roles_kept(contexts: list[Context]) -> None:
    kept = dict.fromkeys((f.role for c in contexts for f in c.problem.facts if f.role), 0)
    for context in contexts:
        shown = {fact.content for fact in context.facts}
        for role in {fact.role for fact in context.problem.facts if fact.content in shown} - {""}:
            kept[role] += 1
    if kept:
        roles = ", ".join(f"{role} {n}" for role, n in kept.items())
        tell(f"Of {len(contexts)} problems, those that keep a fact of each role: {roles}")


def _as_json(context: Context, template: str, replicate: int) -> str:
    *earlier, user = turns(context.prompt(template, replicate))
    system = earlier.pop(0).text if earlier and earlier[0].role == "system" else ""
    return json.dumps(
        {
            "id": context.problem.id,
            "question": context.problem.question,
            "facts": [fact.to_json() for fact in context.ordered(replicate)],
            "prompt": user.text,
        }
        | ({"system": system} if system else {})
        | ({"earlier_turns": [turn._asdict() for turn in earlier]} if earlier else {})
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
    *earlier, user = turns(context.prompt(template, replicate))
    prompt = [f"    {role}> {line}" for role, text in earlier for line in text.splitlines()]
    prompt += [f"    > {line}" for line in user.text.splitlines()]
    heading = f"{context.problem.id}: {context.problem.question}"
    return printable("\n".join([heading, *rows, "", *prompt, ""]))


def _summary(fact: Fact) -> str:
    """A passage is shown whole in the prompt below."""
    said = shorten(fact.description, 200) if fact.is_passage else fact.description
    return " | ".join(filter(None, (fact.subject, fact.relation, fact.object, said)))


def models_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", metavar="NAME", help="print this entry for `inspect eval --run-config`"
    )


def models_command(args: Namespace) -> int:
    """List the registry, or print one entry as Inspect's own settings."""
    init_dotenv()
    if args.name:
        (spec := resolve(args.name)).warn()
        print(json.dumps(without_secrets(_run_config(spec)), indent=2))
        return 0
    rows = [("name", "family", "size", "model", "needs")] + [
        (
            spec.name,
            spec.family,
            f"{spec.size:g}B" if spec.size else "",
            spec.model,
            "; ".join(needs(spec)) or "ready",
        )
        for spec in load_registry().values()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    for spec in load_registry().values():
        spec.warn()
    return 0


def _run_config(spec: ModelSpec) -> dict[str, object]:
    address = {"base_url": spec.base_url} if spec.base_url else {}
    # Headers may hold keys. Our tasks find them in the registry.
    config = {name: value for name, value in spec.config.items() if name != "extra_headers"}
    args = {name: value for name, value in spec.model_args.items() if name != "default_headers"}
    return {
        "model": {"model": spec.model, "args": args, **address},
        "generate_config": config,
        "metadata": {MODEL_NAME: spec.name},
    }
