import pytest

from fairops.errors import InputError
from fairops.gates.suites import load_rules
from tests.gates.helpers import checked, flagged
from tests.population.helpers import settings_for
from tests.population.test_groups_and_labels import with_groups
from tests.support import loans

BETWEEN = "expect_column_values_to_be_between"


def write_suite(folder, name, gate, kwargs, more=""):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(
        f"expectations:\n- meta: {{gate: {gate}}}\n  type: {BETWEEN}\n  kwargs: {kwargs}\n  {more}"
    )


def test_the_working_directory_then_the_pipeline_retune_a_gate(tmp_path, monkeypatch):
    def least(**options):
        rules = {rule.name: rule for rule in load_rules(settings_for(**options))}
        assert "group_sides" in rules
        return rules["group_size"].kwargs["min_value"]

    monkeypatch.chdir(tmp_path)
    assert least() == 30
    for folder, rows in (("expectations", 500), ("own", 60)):
        kwargs = f"{{column: rows, min_value: {rows}}}"
        write_suite(tmp_path / folder, "groups.yaml", "group_size", kwargs)
    assert list(flagged(checked(loans(600)), "stopped")) == ["group_size"]
    assert least(expectations="own") == 60
    assert least(expectations="own", gates={"group_size": {"min_value": 70}}) == 70


def test_a_warning_can_become_a_stop():
    report = checked(loans(600), gates={"label_rates": {"severity": "critical"}})
    assert list(flagged(report, "stopped")) == ["label_rates"]


def test_a_new_gate_checks_the_development_rows_and_quotes_none():
    frame = loans(600)
    frame.loc[:7, "job"] = "astronaut"
    known = {"column": "job", "value_set": ["care", "clerk", "sales", "trade"]}
    gates = {
        "jobs": {"type": "expect_column_values_to_be_in_set", **known},
        "hours": {"type": BETWEEN, "column": "hours", "max_value": 168},
        "pay": {"type": "expect_column_mean_to_be_between", "column": "income", "min_value": 9e4},
        "big": {"suite": "groups", "type": BETWEEN, "column": "sealed_rows", "min_value": 999},
    }
    stops = flagged(checked(frame, gates=gates), "stopped")
    assert stops.keys() == {"jobs", "pay", "big"}
    assert "of 600 rows" in stops["jobs"]
    assert "astronaut" not in stops["jobs"]
    assert "'Female'" in stops["big"]


def test_no_suite_lets_a_group_of_three_through():
    lax = {name: {"min_value": 0} for name in ("group_size", "group_sides")}
    report = checked(with_groups(a=300, b=300, c=3), gates=lax)
    assert list(flagged(report, "stopped")) == ["group_size_floor"]


@pytest.mark.parametrize(
    ("gate", "cause"),
    [
        ({"group_sise": {"min_value": 5}}, "Did you mean 'group_size'"),
        ({"group_size": {"min_valu": 5}}, "min_valu"),
        ({"group_size": {"min_value": "many"}}, "is broken"),
        ({"group_size": {"min_value": None}}, "needs a min_value"),
        ({"group_size": {"column": "row"}}, "Did you mean 'rows'"),
        ({"group_size": {"severity": "fatal"}}, "critical or warning"),
        ({"group_size": {"suite": "group"}}, "suite must be"),
        ({"group_size": {"row_condition": "rows > 1"}}, "run as code"),
        ({"g": {"type": "expect_column_values_to_be_betwen"}}, f"Did you mean '{BETWEEN}'"),
        (
            {"g": {"type": BETWEEN, "column": "job", "min_value": 1, "severity": "warning"}},
            "broken",
        ),
        ({"g": {"type": BETWEEN, "column": "blank", "min_value": 1}}, "no value to check"),
    ],
)
def test_a_broken_gate_is_an_error_and_never_a_pass(gate, cause):
    with pytest.raises(InputError, match=cause):
        checked(loans(300).assign(blank=float("nan")), gates=gate)


@pytest.mark.parametrize(
    ("name", "more", "cause"),
    [
        ("group.yaml", "", "Did you mean 'groups'"),
        ("groups.yaml", "severty: warning", "'severity'"),
    ],
)
def test_a_misspelt_suite_is_an_error(tmp_path, name, more, cause):
    write_suite(tmp_path, name, "mine", "{column: rows, min_value: 1}", more)
    with pytest.raises(InputError, match=cause):
        load_rules(settings_for(expectations=tmp_path))
