"""Text that stays text when a spreadsheet opens it."""

import re

_FORMULA = re.compile(r"[\t\r\n']|[\s\x00-\x1f\ufeff]*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def inert(text: str) -> str:
    """`text`, behind an apostrophe if it would run as a formula or already starts with one."""
    return f"'{text}" if _FORMULA.match(text) else text
