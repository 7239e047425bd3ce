import ast
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("script", sorted(ROOT.glob("benchmarks/*.py")), ids=lambda s: s.name)
def test_what_a_benchmark_imports_from_this_project_exists(script):
    """The script is read and not run, as several need packages that the tests do without."""
    ours = {"whichfacts", *(helper.stem for helper in ROOT.glob("tests/*.py"))}
    for node in ast.walk(ast.parse(script.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] in ours:
            for alias in node.names:
                resolve_name(f"{node.module}.{alias.name}")
        elif isinstance(node, ast.Import):
            for alias in node.names:
                if alias.name.partition(".")[0] in ours:
                    import_module(alias.name)
