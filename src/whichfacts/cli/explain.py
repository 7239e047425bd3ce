"""`whichfacts explain`."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path, PurePath

import fsspec
from inspect_ai import Task, eval, task_with
from inspect_ai.log import EvalLog
from inspect_ai.solver import TaskState

from whichfacts.attribution.explanation import SIGNALS
from whichfacts.attribution.log_probs import PROVIDERS, no_likelihood
from whichfacts.attribution.procedure import DEFAULT_BUDGET
from whichfacts.attribution.summary import headline
from whichfacts.attribution.task import explain_task, read_explanations
from whichfacts.cli.progress import trial_progress
from whichfacts.cli.setup_options import (
    add_model_options,
    add_setup_options,
    load_setup,
    model_spec,
)
from whichfacts.cli.terminal import printable
from whichfacts.errors import InputError, whole_number
from whichfacts.evals.private import init_dotenv
from whichfacts.models.registry import ModelSpec
from whichfacts.report.explanation import PRUNED, write_explanations
from whichfacts.study.folder import Folder
from whichfacts.study.running import (
    StudyStopped,
    check_model,
    first_error,
    open_model,
    terminate_as_interrupt,
)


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
    name = re.sub(r"[^\w.-]+", "-", f"explain-{PurePath(args.data).stem}-{spec.name}")
    folder = Folder(args.out or f"logs/{name}")
    _check_folder(folder, args.data)
    check_model(spec)

    with folder.locked():
        task = explain_task(setup, problems, budget, args.signal, str(folder.journal_path))
        found = read_explanations(_evaluate(task, spec, folder))
        explanations = [found[problem.id] for problem in problems]
        write_explanations(folder.location, explanations, setup.corpus, spec.name)
    for line in headline(explanations):
        print(printable(line))
    print(f"Wrote report.html, explanations.jsonl and {PRUNED} to {printable(folder.location)}")
    return 0


def _check_folder(folder: Folder, data: str) -> None:
    """Refuse to overwrite a study's report, or the data itself."""
    filesystem, root = fsspec.url_to_fs(folder.location)
    if filesystem.exists(f"{root}/trials.csv"):
        raise InputError(f"{folder.location} holds a study and its report. Choose another --out.")
    if Path(data).resolve() == Path(root, PRUNED).resolve():
        raise InputError(f"The results would overwrite {data}. Choose another --out.")


def _evaluate(task: Task, spec: ModelSpec, folder: Folder) -> EvalLog:
    model = open_model(spec)
    try:
        with trial_progress(spec.name, len(task.dataset)) as advance, terminate_as_interrupt():

            async def finished(state: TaskState) -> None:
                advance()

            logs = eval(
                task_with(task, cleanup=finished, name="explain"),
                model=model,
                log_dir=folder.location,
                max_samples=model.config.max_connections,
                log_format="eval",
                log_realtime=False,  # the journal already holds each call as it ends
                display="none",
                log_level="error",
            )
    finally:
        model.api.close()
    if not logs or logs[0].status == "cancelled":
        raise KeyboardInterrupt
    if logs[0].status != "success":
        cause = first_error(logs)
        if "gives no prompt log-probabilities" in cause:
            raise no_likelihood(spec.model)
        raise StudyStopped(
            f"Model {spec.name!r} stopped: {cause} Every call so far is kept in "
            f"{folder.location}, and the same command resumes."
        )
    return logs[0]
