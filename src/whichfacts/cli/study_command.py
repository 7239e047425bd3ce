"""`whichfacts study`."""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import PurePath

from whichfacts.api.reports import write_report
from whichfacts.cli.progress import progress_bar
from whichfacts.cli.setup_options import (
    add_model_options,
    add_setup_options,
    load_setup,
    model_spec,
)
from whichfacts.core.conditions import Condition
from whichfacts.core.encoders import Encoder
from whichfacts.core.errors import whole_number
from whichfacts.experiments import EXPERIMENTS
from whichfacts.report.explanation_files import EXPLANATIONS
from whichfacts.report.terminal import print_summary
from whichfacts.study.folder import Folder, Resumption
from whichfacts.study.logs import SUPERSEDED, combine
from whichfacts.study.plan import Work, make_plan, take_shard
from whichfacts.study.presets import PRESETS, choose
from whichfacts.study.running import run_model
from whichfacts.subjects.private import init_dotenv
from whichfacts.subjects.serving import check_model


def add_arguments(parser: ArgumentParser) -> None:
    """The flags of `study`."""
    add = parser.add_argument
    add("--model", "-m", action="append", required=True, help="a registry name or an Inspect model")
    add("--out", metavar="DIR", help="a folder or s3:// URL (default: under logs/)")
    add(
        "--preset", choices=PRESETS, help="quick (the default) finds a budget; paper has everything"
    )
    add("--experiment", action="append", default=[], metavar="NAME", help=", ".join(EXPERIMENTS))
    add("--condition", action="append", default=[], metavar="C", help="one, as keep:novelty:3")
    add("--replicates", default=2, metavar="R", help="repeats of each trial (default: 2)")
    add("--dry-run", action="store_true", help="count requests, tokens and cost; send nothing")
    add_setup_options(parser)
    add("--matcher", metavar="NAME", help="terms (the default) or exact")
    add("--encoder", metavar="NAME", help="minilm (the default), mpnet, any encoder's id, or none")
    add = parser.add_argument_group("long runs").add_argument
    add("--shard", metavar="I/N", help="run the I-th of N shares of the problems")
    add("--retry-failed", action="store_true", help="ask again where a reply was empty or blocked")
    add("--batch", action="store_true", help="use the provider's batch mode: slower and cheaper")
    add_model_options(parser)


def run(args: Namespace) -> int:
    """Check everything, run what the folder lacks, and report on all that it holds."""
    init_dotenv()
    specs = [model_spec(name, args) for name in dict.fromkeys(args.model)]
    replicates = whole_number("--replicates", args.replicates)
    setup, problems = load_setup(args)
    chosen = choose(
        setup.corpus.domain, args.preset, args.experiment, [*map(Condition.parse, args.condition)]
    )
    share = take_shard(problems, args.shard) if args.shard else problems
    plan = make_plan(setup, chosen, share, replicates)
    for condition, reason in plan.skipped.items():
        _tell(f"skipping {condition}: {reason}")
    shard = [f"shard-{args.shard.replace('/', '-of-')}"] if args.shard else []
    folder = Folder(args.out) if args.out else Folder.default(PurePath(args.data).stem, *shard)
    folder.refuse_if_holding(EXPLANATIONS, "explanations")

    if args.dry_run:
        for work in folder.resumption(plan, specs, retry_failed=args.retry_failed).work:
            print(_forecast(work))
        return 0

    with folder.locked():
        resumption = folder.resumption(plan, specs, retry_failed=args.retry_failed)
        pending = [work for work in resumption.work if work.jobs]
        for work in pending:
            check_model(work.spec)
        if pending and setup.encoder:
            Encoder(setup.encoder).encode([])  # fails here, not after the first paid request
        folder.prepare(resumption)
        _announce(resumption, folder)
        for work in pending:
            with progress_bar(work.spec.name, work.trials, "trials") as advance:
                run_model(work, plan, folder, advance)
        result = write_report(combine(folder.survey(), folder.location), folder.location)
    print_summary(result)
    print(f"\nReport: {folder.location}/report.html")
    return 0


def _forecast(work: Work) -> str:
    cost = "" if work.cost is None else f", at most ${work.cost:.2f}"
    return (
        f"{work.spec.name}: {len(work.requests)} requests for {work.trials} trials in "
        f"{len(work.jobs)} conditions; about {work.input_tokens} input tokens, at most "
        f"{work.output_tokens} output tokens{cost}"
    )


def _announce(resumption: Resumption, folder: Folder) -> None:
    for why, count in Counter(resumption.replaced.values()).items():
        _tell(f"moved {count} logs ({why}) to {folder.location}/{SUPERSEDED}")
    for work in resumption.work:
        _tell(_forecast(work) if work.jobs else f"{work.spec.name}: nothing left to run")


def _tell(message: str) -> None:
    print(message, file=sys.stderr)
