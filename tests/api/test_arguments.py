"""The commands, the pipeline file, Python and MLproject take the same options, and say so."""

import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest
import typer
import yaml

import fairops
from fairops.cli.main import app
from fairops.cli.project import arguments
from fairops.config.auditing import AuditOptions, AuditPages, CheckOptions
from fairops.config.options import options_of
from fairops.config.settings import Settings
from fairops.errors import InputError
from fairops.fairness.limits import DEFAULT_LIMIT
from fairops.methods.goal import Goal
from fairops.methods.table import METHODS
from tests.support import run

RECORDS = {
    "tune": [Settings],
    "validate": [Settings],
    "audit": [AuditOptions, AuditPages],
    "check": [CheckOptions],
}
WITHOUT_A_FLAG = {
    *("download", "header", "keep_rows", "drop_rows", "derive"),
    *("features", "expectations", "gates", "reasons", "order"),
}
COMMANDS = typer.main.get_command(app).commands


def parameters(name):
    return inspect.signature(getattr(fairops, name)).parameters


@pytest.mark.parametrize("name", RECORDS)
def test_each_option_is_a_flag_an_argument_and_a_parameter_of_the_project(name):
    declared = {field for record in RECORDS[name] for field in record.model_fields}
    flags = {parameter.name for parameter in COMMANDS[name].params} - {"as_json"}
    project = yaml.safe_load((Path(__file__).parents[2] / "MLproject").read_text())
    own = {"model", "data"} if name == "check" else {"pipeline"}

    assert set(parameters(name)) - {"progress"} == declared | own
    assert {"data" if flag == "file" else flag for flag in flags} == declared - WITHOUT_A_FLAG | own
    # Any other default would override the pipeline's value.
    assert all(parameters(name)[option].default is None for option in declared)
    assert project["entry_points"][name]["command"].endswith(f".project {name}")
    for flag in flags:
        assert len(arguments(name, [f"--{flag}", "true"])) == 3


@pytest.mark.parametrize(
    ("option", "commands"),
    [
        ("--unlabelled", RECORDS),
        ("--within", ["tune", "validate", "audit"]),
        ("--approve", ["tune", "audit"]),
        ("--code", ["tune", "validate"]),
        ("--renew", ["tune"]),
        ("--verbose", ["tune"]),
    ],
)
def test_the_names_that_scripts_use(option, commands):
    for name in commands:
        assert any(option in parameter.opts for parameter in COMMANDS[name].params)


@pytest.mark.parametrize("name", fairops.__all__)
def test_each_function_explains_itself(name):
    text = inspect.getdoc(getattr(fairops, name))
    explained = re.findall(r"^    (\w+): \S", text.partition("Returns:")[0], re.MULTILINE)

    assert all(p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) for p in parameters(name).values())
    assert explained == list(parameters(name))
    assert "Returns:" in text
    assert f"fairops.{name}(" in text.partition("Example:")[2]
    assert name in dir(fairops)


def test_help_names_every_choice_and_the_true_defaults():
    options = options_of(CheckOptions, AuditOptions, Settings)
    for option in options:
        if get_origin(option.kind) is Literal:
            assert all(repr(choice) in option.help for choice in get_args(option.kind)), option
    words = {option.name: set(re.findall(r"\w+", option.help)) for option in options}
    assert set(METHODS) <= words["methods"] and set(Goal.learners) <= words["learners"]
    assert Settings.model_fields["limit"].default == (DEFAULT_LIMIT,)


def test_help_loads_no_numerical_library():
    script = (
        "import sys, contextlib; from fairops.cli.main import main\n"
        "with contextlib.suppress(SystemExit): main(['tune', '--help'])\n"
        "print({'numpy', 'pandas', 'mlflow'} & set(sys.modules))"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "pool-below" in ran.stdout and ran.stdout.endswith("set()\n")


@pytest.mark.parametrize("function", [fairops.tune, fairops.validate, fairops.audit])
def test_a_misspelt_argument_is_refused(function):
    with pytest.raises(TypeError, match=r"'sensitiv'\. Did you mean 'sensitive'"):
        function(pipeline="credit", sensitiv="age")


def test_a_check_s_options_are_checked_before_any_store_is_opened():
    ran = run("check", "loans", "new.csv", "--unlabelled", "drop")
    assert ran.status == 2 and "--unlabelled must be 'worst-case' or 'ignore'" in ran.stderr


@pytest.mark.parametrize(
    "call",
    [
        lambda thing: fairops.check(thing, "new.csv"),
        lambda thing: fairops.check("loans", "new.csv", against=thing),
        lambda thing: fairops.load(thing),
        lambda thing: fairops.tune("new.csv", renew=thing),
        lambda thing: fairops.tune("new.csv", pipeline=thing),
        lambda thing: fairops.audit("new.csv", pipeline=thing),
    ],
)
def test_an_estimator_in_place_of_a_name_is_refused(call):
    class Estimator: ...

    with pytest.raises(InputError, match=r"takes a .*, not a value of type Estimator"):
        call(Estimator())


@pytest.mark.parametrize("command", [[], ["predict"], ["tune"]])
def test_help_asks_for_no_value_after_a_switch(command):
    shown = run(*command, "--help").stdout
    assert "--help" in shown and "<bool>" not in shown


def test_the_version():
    assert run("--version").stdout == f"fairops {fairops.__version__}\n"
