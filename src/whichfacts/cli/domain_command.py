"""`whichfacts domain`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from whichfacts.cli.options import add_data_options, data_spec, print_notes
from whichfacts.core.errors import InputError
from whichfacts.core.files import write_atomic
from whichfacts.data.draft_domain import draft_domain


def add_arguments(parser: ArgumentParser) -> None:
    """The flags of `domain`."""
    add = parser.add_argument
    add("--question", metavar="COLUMN", help="the column of questions (default: a guess)")
    add("--answer", metavar="COLUMN", help="the column of gold answers")
    add("--out", type=Path, metavar="FILE", help="where to write the draft (default: print it)")
    add_data_options(parser)


def run(args: Namespace) -> int:
    """Draft a domain file from the data."""
    if args.out and args.out.exists():
        raise InputError(f"{args.out} exists, and may hold your edits. Choose another --out.")
    draft, notes = draft_domain(data_spec(args), args.question, args.answer)
    if args.out:
        # It will be read with the same flags.
        write_atomic(args.out, draft.encode(args.encoding or "utf-8", errors="replace"))
    else:
        print(draft, end="")
        if args.encoding:
            notes.append(f"Save the draft as {args.encoding}: --encoding applies to it too.")
    print_notes(notes)
    return 0
