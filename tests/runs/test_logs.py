import shutil

import pytest
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log

from whichfacts._registry import baseline
from whichfacts.core.errors import InputError
from whichfacts.runs.read_logs import read_trials


@pytest.fixture
def make_log(server, tmp_path):
    def make(task=None, settings=(), **options):
        task = task or baseline(data="demo", encoder="none", **options)
        where = {"log_dir": str(tmp_path / "logs"), **dict(settings)}
        return eval(task, model="vllm/planted", limit=2, **where)[0].location

    return make


def test_partial_duplicate_foreign_and_corrupt_logs_are_named(make_log, tmp_path):
    logs = tmp_path / "logs"
    whole = make_log()
    shutil.copy(whole, logs / "copy.eval")
    (logs / "torn.eval").write_bytes((logs / "copy.eval").read_bytes()[:900])
    (logs / "results.json").write_text("{}")
    make_log(Task([Sample("Hello")], name="greeting"))
    partial = read_eval_log(make_log(condition="none", settings={"log_format": "json"}))
    partial.status, partial.samples = "cancelled", partial.samples[:1]
    write_eval_log(partial)

    trials = read_trials(logs)
    assert list(trials.table["condition"]) == ["full", "none", "full"]
    notices = {notice.code: notice.message for notice in trials.notices}
    assert set(notices) == {"corrupt_logs", "foreign_logs", "partial_logs", "duplicate_logs"}
    assert "torn.eval" in notices["corrupt_logs"]
    assert "greeting" in notices["foreign_logs"]
    assert "1 scored trials of 2" in notices["partial_logs"]


@pytest.mark.parametrize(
    ("change", "setting"),
    [
        ({"matcher": "exact"}, "matcher: 'terms' vs 'exact'"),
        ({"prompt": "{question} {facts}"}, "prompt: "),
        ({"settings": {"max_tokens": 9}}, "max_tokens: 256 vs 9"),
    ],
)
def test_logs_of_different_settings_are_refused(make_log, tmp_path, change, setting):
    shutil.move(make_log(), tmp_path / "logs/0-first.eval")
    make_log(condition="none", **change)
    with pytest.raises(InputError, match=setting):
        read_trials(tmp_path / "logs")


def test_a_newer_format_asks_for_an_upgrade(make_log):
    log = read_eval_log(make_log())
    log.eval.metadata["whichfacts"]["format"] = 3
    write_eval_log(log)
    with pytest.raises(InputError, match="Upgrade"):
        read_trials(log.location)


def test_a_folder_without_logs_says_how_to_make_some(tmp_path):
    with pytest.raises(InputError, match="whichfacts study"):
        read_trials(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        read_trials(tmp_path / "absent")
