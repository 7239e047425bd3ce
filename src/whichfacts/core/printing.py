"""Users' text on a terminal."""

import re
import sys

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that data cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def tell(*messages: str) -> None:
    """Say how a run is going, on standard error."""
    for message in messages:
        print(printable(message), file=sys.stderr)
