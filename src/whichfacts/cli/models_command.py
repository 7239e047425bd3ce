"""`whichfacts models`."""

import json
from argparse import ArgumentParser, Namespace

from whichfacts.models.inspect_internals import init_dotenv
from whichfacts.models.registry import ModelSpec, load_registry, needs, resolve
from whichfacts.models.secrets import without_secrets
from whichfacts.runs.log_file import MODEL_NAME


def add_arguments(parser: ArgumentParser) -> None:
    """The flags of `models`."""
    parser.add_argument(
        "name", nargs="?", metavar="NAME", help="print this entry for `inspect eval --run-config`"
    )


def run(args: Namespace) -> int:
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
