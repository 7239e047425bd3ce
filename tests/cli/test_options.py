import inspect
import re

import pytest

import whichfacts
from whichfacts._registry import TaskOptions
from whichfacts.cli import main
from whichfacts.experiments.task import SetupOptions


@pytest.mark.parametrize(("command", "name"), [("study", "run_study"), ("budget", "find_budget")])
def test_a_function_takes_the_flags_of_its_command_as_keywords(command, name, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    usage = capsys.readouterr().out.partition("\n\n")[0]
    flags = {flag.replace("-", "_") for flag in re.findall(r"[ \[]--?(\w[\w-]*)", usage)} - {"h"}
    parameters = inspect.signature(getattr(whichfacts, name)).parameters
    keywords = {"condition" if keyword == "conditions" else keyword for keyword in parameters}
    assert keywords - {"cache"} == flags
    assert all(
        p.kind == p.KEYWORD_ONLY and p.annotation is not p.empty for p in parameters.values()
    )


def test_a_misspelt_keyword_gets_the_right_one():
    with pytest.raises(whichfacts.InputError, match="Did you mean 'max_loss'"):
        whichfacts.find_budget(model="mockllm/model", data="demo", maxloss=3)


def test_the_entry_point_types_the_options_that_it_cannot_afford_to_import():
    assert {"data", *TaskOptions.__annotations__} == set(inspect.signature(SetupOptions).parameters)
