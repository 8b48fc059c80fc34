"""The manual against the code."""

import re
from pathlib import Path

import pytest

from fairops.config.settings import Settings
from fairops.fairness.limits import METRICS
from fairops.gates.suites import load_rules
from fairops.learners.table import LEARNERS
from fairops.methods.table import METHODS
from tests.docs.make_options import MARK, reference
from tests.support import loans, run

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def prose(path):
    return re.sub(r"(?ms)^```.*?^```", "", path.read_text())


def anchors(path):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(path))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def names_in(text):
    return set(re.findall(r"`(\w+)[`<>]", text))


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_relative_link_resolves(path):
    def resolves(link):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(path))
    assert [link for link in links if not resolves(link)] == []


def test_the_options_are_the_commands_own():
    assert page("commands").partition(MARK)[2] == reference(), "python -m tests.docs.make_options"


def test_every_metric_gate_method_and_learner_is_named():
    stems = {re.sub("_(difference|ratio)$", "", name) for name in METRICS}
    assert stems <= names_in(page("limits"))
    rules = load_rules(Settings(name="a", target="y", favourable=1, sensitive="s"))
    assert {rule.name for rule in rules} <= names_in(page("tables"))
    assert {*METHODS, *LEARNERS} <= names_in(page("methods"))
    for name, method in METHODS.items():
        row = rf"(?m)^\| `{name}` .* {method.first_trials} to {method.trials} \|$"
        assert re.search(row, page("methods")), name


def test_the_python_examples_run_and_their_results_have_the_keys_that_are_listed(store):
    scope = {"loans": loans(3000), "later": loans(3000, seed=1)}
    for example in re.findall(r"(?s)```python\n(.*?)```", page("python")):
        exec(example, scope)
    assert scope["outcome"].verdict == scope["model"].certificate_.verdict == "certified"

    scope["later"].to_csv("later.csv", index=False)
    results = {"tune": "outcome", "validate": "validated", "check": "checked", "audit": "audited"}
    documents = {command: scope[name].to_json() for command, name in results.items()}
    documents["predict"] = run("predict", "loans", "later.csv", "--out", "out.csv", "--json").json
    for command, document in documents.items():
        (listed,) = re.findall(rf"(?m)^\| `{command}` \|(.*)", page("commands"))
        assert names_in(listed) == document.keys(), command
