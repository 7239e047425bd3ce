"""The `whichfacts` command.

A subcommand is two functions, `NAME_flags(parser)` and `NAME_command(args) -> int`, in the module
that `MODULES` names. Only that one is imported, which keeps `--help` instant and `prune` light.
"""

import argparse
import os
import sys
from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import MISSING, fields
from functools import cache
from importlib import import_module
from importlib.metadata import version
from inspect import get_annotations
from io import TextIOWrapper
from typing import Any

from whichfacts.core.errors import InputError, tell
from whichfacts.core.files import too_large_for_memory

COMMANDS = {
    "Choose what to ship": {
        "selectors": "compare how much evidence each selector keeps; no model",
        "learn": "fit a selector to your graph; no model",
        "budget": "find the least context that keeps your answers",
        "check": "test a shipped budget.json afresh, on today's questions",
        "prune": "apply a selector and a budget to new questions; no model",
    },
    "Study a model": {
        "study": "run experiments on models and report the results",
        "explain": "find which facts each answer depends on",
        "report": "turn logs into a page, tables and figures; no model",
        "score": "score outputs that were made elsewhere",
        "rate": "export sheets for blind rating, and import them filled in",
    },
    "Check your setup": {
        "graph": "print the facts and prompts of a condition; no model",
        "domain": "draft a domain file from your data",
        "models": "list the registered models and what each still needs",
    },
}
MODULES = {
    "prune": ("prune",),
    "data": ("selectors", "learn", "domain"),
    "study": ("study", "budget", "check", "explain", "score"),
    "report": ("report", "rate"),
    "setup": ("graph", "models"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Bad input gives one message and exit code 2; a system failure gives 1."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="whichfacts",
        description=_overview(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('whichfacts')}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True, help="one of the above")
    for name, summary in ChainMap(*reversed(COMMANDS.values())).items():
        subparser = commands.add_parser(name, description=summary.capitalize() + ".")
        if words[:1] == [name]:
            (home,) = (module for module, names in MODULES.items() if name in names)
            functions = vars(import_module(f"{__name__}.{home}"))
            functions[f"{name}_flags"](subparser)
    args = parser.parse_args(words)
    if isinstance(sys.stdout, TextIOWrapper):  # its encoding may lack a letter of the data
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        import_module("whichfacts.core.plugins").load_plugins()
        return int(functions[f"{words[0]}_command"](args))
    except InputError as error:
        return _fail(error, 2)
    except MemoryError:  # a parser can need many times its file's size, at any later step
        return _fail(too_large_for_memory("The input"), 2)
    except BrokenPipeError:  # `| head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _fail(error, 1)
    except KeyboardInterrupt:
        return _fail("interrupted. The same command resumes.", 130)


def add_flags(parser: argparse.ArgumentParser, options: Any, without: Sequence[str] = ()) -> None:
    """Add a flag for each `option` of a dataclass, under the `HEADING` of the class that has it."""
    flagged = [field for field in fields(options) if field.metadata and field.name not in without]
    group_of = cache(lambda heading: parser.add_argument_group(heading) if heading else parser)
    for field in sorted(flagged, key=lambda field: field.default is not MISSING):
        settings = dict(field.metadata)
        flags = settings.pop("flags", f"--{field.name.replace('_', '-')}").split()
        if field.default is MISSING:
            settings["required"] = True
        else:
            settings["default"] = [] if field.default == () else field.default
        if settings.get("action") == "append":
            settings["help"] += "; may be repeated"
        owner = next(part for part in options.__mro__ if field.name in get_annotations(part))
        group_of(vars(owner).get("HEADING")).add_argument(*flags, dest=field.name, **settings)


def print_notes(notes: Iterable[str]) -> None:
    """Tell the user what loading found, on standard error."""
    tell(*(f"note: {note}" for note in notes))


def _overview() -> str:
    lines = ["Which knowledge-graph facts does your model use, and how many can you drop?"]
    for job, commands in COMMANDS.items():
        lines += [f"\n{job}:", *(f"  {name:<11}{summary}" for name, summary in commands.items())]
    return "\n".join(lines)


def _fail(message: object, code: int) -> int:
    tell(f"whichfacts: {message}")
    return code
