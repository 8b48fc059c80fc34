"""The Python functions take what the commands and the pipeline file take, and say so."""

import inspect
import re

import pytest
import typer

import fairops
from fairops.auditing.request import OPTIONS
from fairops.cli.main import app
from fairops.config.settings import Settings
from tests.support import run

PIPELINE_ONLY = {"download", "header", "keep_rows", "drop_rows", "derive"}
PARAMETERS = {
    name: inspect.signature(getattr(fairops, name)).parameters for name in fairops.__all__
}


def options_of(command):
    return {parameter.name for parameter in typer.main.get_command(app).commands[command].params}


@pytest.mark.parametrize("name", ["tune", "validate"])
def test_the_arguments_are_the_settings_and_the_commands_options(name):
    arguments = set(PARAMETERS[name]) - {"progress"}

    assert arguments == {*Settings.model_fields, "pipeline"}
    assert options_of(name) - {"as_json"} <= arguments
    # Any other default would override the pipeline's value.
    assert all(PARAMETERS[name][argument].default is None for argument in arguments)


def test_audit_takes_its_commands_options_and_its_pipelines_keys():
    arguments, pages = set(PARAMETERS["audit"]), {"out", "local_law_144", "exclude_small"}

    assert arguments == {*OPTIONS, "pipeline", *pages}
    assert options_of("audit") - {"as_json"} == arguments - PIPELINE_ONLY


def test_check_takes_its_commands_options():
    assert set(PARAMETERS["check"]) - {"data"} == options_of("check") - {"file", "as_json"}


@pytest.mark.parametrize("name", fairops.__all__)
def test_each_function_explains_itself(name):
    text = inspect.getdoc(getattr(fairops, name))
    explained = set(re.findall(r"^    (\w+): ", text.partition("Returns:")[0], re.MULTILINE))

    assert all(p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) for p in PARAMETERS[name].values())
    assert explained <= set(PARAMETERS[name])
    assert explained == set(PARAMETERS[name]) or "is that of `tune`" in text
    assert "Returns:" in text
    assert f"fairops.{name}(" in text.partition("Example:")[2]
    assert name in dir(fairops)


@pytest.mark.parametrize("function", [fairops.tune, fairops.validate])
def test_a_misspelt_argument_is_refused(function):
    with pytest.raises(TypeError, match="sensitiv"):
        function(pipeline="credit", sensitiv="age")


def test_the_version():
    assert run("--version").stdout == f"fairops {fairops.__version__}\n"
