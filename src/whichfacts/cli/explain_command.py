"""`whichfacts explain`."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path, PurePath

from whichfacts.api.explanations import explain_task, run_explanation
from whichfacts.attribution.log_probs import PROVIDERS, no_likelihood
from whichfacts.attribution.procedure import DEFAULT_BUDGET
from whichfacts.attribution.task import read_explanations
from whichfacts.cli.printing import printable
from whichfacts.cli.progress import progress_bar
from whichfacts.cli.setup_options import (
    add_model_options,
    add_setup_options,
    load_setup,
    model_spec,
)
from whichfacts.core.errors import InputError, whole_number
from whichfacts.core.explanation import SIGNALS
from whichfacts.core.files import write_atomic
from whichfacts.data.pruned import problem_line
from whichfacts.report.explained import headline
from whichfacts.report.explanation_files import EXPLANATIONS, PRUNED, write_explanations
from whichfacts.study.folder import Folder
from whichfacts.subjects.private import init_dotenv
from whichfacts.subjects.serving import check_model


def add_arguments(parser: ArgumentParser) -> None:
    """The flags of `explain`."""
    add = parser.add_argument
    add("--model", "-m", required=True, help="a registry name or an Inspect model")
    add("--out", metavar="DIR", help="a folder or s3:// URL (default: under logs/)")
    add(
        "--budget",
        default=DEFAULT_BUDGET,
        metavar="CALLS",
        help=f"the most calls for one problem (default: {DEFAULT_BUDGET})",
    )
    add("--signal", choices=SIGNALS, help="default: likelihood where the model has it, else text")
    add_setup_options(parser)
    add_model_options(parser)


def run(args: Namespace) -> int:
    """Explain each problem, reusing the calls that the folder holds, and write the results."""
    init_dotenv()
    spec = model_spec(args.model, args)
    budget = whole_number("--budget", args.budget)
    if args.signal == "likelihood" and spec.provider not in PROVIDERS:
        raise no_likelihood(spec.model)
    setup, problems = load_setup(args)
    name = f"explain-{PurePath(args.data).stem}-{spec.name}"
    folder = Folder(args.out) if args.out else Folder.default(name)
    folder.refuse_if_holding("trials.csv", "a study")
    if Path(args.data).resolve() == Path(folder.location, PRUNED).resolve():
        raise InputError(f"The results would overwrite {args.data}. Choose another --out.")
    check_model(spec)

    task = explain_task(setup, problems, budget, args.signal, str(folder.journal_path))
    with folder.locked():
        with progress_bar(spec.name, len(problems), "problems") as advance:
            found = read_explanations(run_explanation(task, spec, folder, advance))
        explanations = [found[problem.id] for problem in problems]
        pruned = (replace(p, facts=tuple(p.facts[i] for i in found[p.id].kept)) for p in problems)
        lines = (problem_line(problem, setup.corpus.domain) for problem in pruned)
        write_atomic(f"{folder.location}/{PRUNED}", "".join(lines))
        write_explanations(folder.location, explanations, setup.corpus, spec.name)
    for line in headline(explanations):
        print(printable(line))
    print(f"Wrote report.html, {EXPLANATIONS} and {PRUNED} to {printable(folder.location)}")
    return 0
