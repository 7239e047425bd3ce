"""One self-contained HTML file: a template, styles and scripts under a strict policy."""

import base64
import hashlib
import json
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


def render_page(template: str, *, assets: Sequence[str] = (), **context: Any) -> str:
    """Fill in a template that extends `base.html`. All of `context` is escaped.

    The page's policy allows its own style and script, by their hashes, and nothing else: no
    request, no `style` attribute and no inline handler.

    Args:
        assets: Styles and scripts in `static/`, beyond those that every page has.
    """
    names = ["page.css", "contents.js", "graph.css", "graph.js", *assets, "print.css", "print.js"]
    style, script = static(names, ".css"), static(names, ".js")
    policy = (
        f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    shell = {"style": Markup(style), "script": Markup(script), "policy": Markup(policy)}
    return render(template, shell=shell, version=version("whichfacts"), **context)


def render(template: str, **context: Any) -> str:
    """Fill in a template. All of `context` is escaped."""
    return _environment().get_template(template).render(**context)


def embed(data: object) -> Markup:
    """JSON that is safe as the content of a `script` element."""
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return Markup(text.replace("<", "\\u003c"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("whichfacts.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # folding constants takes longer than it saves
    )
    environment.filters["embed"] = embed
    return environment


def static(names: Sequence[str], suffix: str) -> str:
    """Those of the named files of `static/` that end in `suffix`, as one text."""
    folder = files("whichfacts.report") / "static"
    return "\n".join((folder / name).read_text("utf-8") for name in names if name.endswith(suffix))


def _source(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"
