import gc
import ssl
from contextlib import contextmanager
from functools import cache

import pandas as pd
import pytest
from inspect_ai._util import package
from inspect_ai.model import get_model
from servers import ModelServer

from whichfacts.cli import main
from whichfacts.core.prompts import VERBALIZERS
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.experiments.steps import STEPS
from whichfacts.selectors.select import SELECTORS

# The libraries leave millions of objects, which the cycle collector would walk again and again.
gc.set_threshold(20_000)

# Unless this very checkout is installed, Inspect lists every installed file for each task.
package.packages_distributions = cache(package.packages_distributions)

# Each HTTP client would read all the certificate authorities again, and a study opens several.
ssl.create_default_context = cache(ssl.create_default_context)


def pytest_collection_finish():
    gc.freeze()


def pytest_sessionfinish():
    gc.freeze()


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's cache, registry, keys or servers."""
    isolate(tmp_path, monkeypatch)


def isolate(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("INSPECT_LOG_DIR", str(tmp_path / "logs"))
    monkeypatch.setenv("INSPECT_DISPLAY", "log")  # "none" lays out its tables all the same
    for name in ("WHICHFACTS_MODELS", "GOOGLE_API_KEY", "GEMINI_API_KEY", "VLLM_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def unplugged():
    """What a test registers is gone after it."""
    before = [(registry, dict(registry)) for registry in (SELECTORS, VERBALIZERS, STEPS)]
    yield
    for registry, content in before:
        registry.clear()
        registry.update(content)
        registry.plugged.clear()


@pytest.fixture
def server(monkeypatch):
    """A loopback model, reached as `vllm/planted`. Set `server.answer` to plant a behaviour."""
    with serving(monkeypatch) as running:
        yield running


@contextmanager
def serving(monkeypatch):
    running = ModelServer()
    monkeypatch.setenv("VLLM_BASE_URL", f"{running.url}/v1")
    yield running
    running.stop()
    get_model("vllm/planted").api.close()  # Inspect remembers a model's server for the process


@pytest.fixture
def study(server, tmp_path):
    """Runs `whichfacts study` on three demo problems into `study.out`, and gives trials.csv.

    Flags that are passed override these defaults.
    """
    return study_into(tmp_path / "study")


@pytest.fixture(scope="module")
def first_study(tmp_path_factory):
    """As `study`, for a fixture that several tests share. Gives the folder."""

    def run(*flags):
        folder = tmp_path_factory.mktemp("first")
        with pytest.MonkeyPatch.context() as monkeypatch:
            isolate(folder, monkeypatch)
            with serving(monkeypatch):
                study_into(folder / "study")(*flags)
        return folder / "study"

    return run


def study_into(out):
    def run(*flags, code=0):
        model = [] if "--model" in flags else ["--model", "vllm/planted"]
        defaults = ["--data", "demo", "--limit", "3", "--encoder", "none", "--out", str(run.out)]
        assert main(["study", *model, *defaults, *map(str, flags)]) == code
        table = run.out / "trials.csv"
        return pd.read_csv(table, dtype={"problem": str}) if table.exists() else None

    run.out = out
    return run


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file of that name, and gives its path as text."""

    def written(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return written


@pytest.fixture
def load(write):
    """The corpus of a file with that name and content."""
    return lambda name, content, **spec: load_corpus(DataSpec(write(name, content), **spec))
