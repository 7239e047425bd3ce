"""What the package imports is what it declares, and the tested versions satisfy that."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DECLARED = {canonicalize_name(r.name): r for r in map(Requirement, PROJECT["dependencies"])}
# Inspect imports these for the models of the built-in registry, and leaves them to be installed.
FOR_PROVIDERS = {"accelerate", "google-genai", "openai"}


def imported_modules():
    for folder in ("src", "tasks", "scorers", "solvers"):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from (alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    yield node.module


def test_what_is_imported_is_declared_and_nothing_else():
    packages = {module.partition(".")[0] for module in imported_modules()}
    packages -= {*sys.stdlib_module_names, "whichfacts"}
    providers = packages_distributions()
    imported = {canonicalize_name(providers[package][0]) for package in packages}
    assert imported | FOR_PROVIDERS == set(DECLARED)


def test_each_dependency_has_a_tested_version_that_it_allows():
    lines = (ROOT / "constraints.txt").read_text().lower().splitlines()
    pinned = dict(line.split("==") for line in lines if not line.startswith("#"))
    for name, requirement in DECLARED.items():
        assert pinned[name] in requirement.specifier, name
