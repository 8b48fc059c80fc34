"""The README's example and the guides, run as they are written."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import run

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "docs/lender.md", "docs/employer.md", "docs/clinic.md"]
STEP = re.compile(r"(?s)```sh\n(?!make )(.*?)```(?:\n\n```text\n(.*?)```)?")
NUMBER = r"(\d+(?:,\d{3}(?!\d))*(?:\.\d+)?)"
# Another machine's arithmetic can move a cut-off past a few people, and a figure with them.
TOLERANCE = 0.01


def execute(command):
    """The status and the output. fairops runs in this process, to load its libraries once."""
    if command.startswith("fairops "):
        assert not re.search(r"[<>|&;$]", re.sub("'.*?'", "", command)), "it needs quotes"
        ran = run(*shlex.split(command)[1:])
        return ran.status, ran.stderr + ran.stdout
    if command.startswith("cd "):
        return os.chdir(command.removeprefix("cd ")) or 0, ""
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    return done.returncode, done.stderr + done.stdout


def execute_block(block):
    results = [execute(line) for line in re.split(r"\n| && ", block.replace("\\\n", "").strip())]
    return max(status for status, _ in results), "".join(output for _, output in results)


def pattern(line):
    """A regular expression for the line's words, with a group in place of each figure."""
    words = [] if line == "..." else line.split()
    words = [NUMBER.join(map(re.escape, re.split(NUMBER, word)[::2])) for word in words]
    return re.compile(re.sub("─+", "─+", r"\s+".join(words)))


def is_close(shown, printed):
    """Whether a figure is within the tolerance. A small one may be off by two in its last place."""
    decimals = len(shown.partition(".")[2])
    is_exact = re.fullmatch(r"[\d,]+|0\.\d", shown)  # a count, or a limit such as 0.8
    rounding = 0 if is_exact else 2 * 10**-decimals
    expected = pytest.approx(float(shown.replace(",", "")), rel=TOLERANCE, abs=rounding)
    return float(printed.replace(",", "")) == expected


def assert_prints(shown, output):
    """The output has each line that is shown, in order, and with nearly the same figures."""
    position = 0
    for line in shown.splitlines():
        figures = re.findall(NUMBER, line)
        matches = pattern(line).finditer(output, position)
        close = (match for match in matches if all(map(is_close, figures, match.groups())))
        found = next(close, None)
        assert found, f"{line!r} is not in its place in:\n{output}"
        position = found.end()


@pytest.mark.parametrize(
    "stale", ["2,000 rows: 0.949 of loans/1", "3,000 rows: 0.930 of loans/1", "loans/2", "lines"]
)
def test_a_stale_line_is_caught(stale):
    output = "3,000 rows:\n  0.949 of loans/1"
    assert_prints("3,000 rows: 0.945 of loans/1", output)
    with pytest.raises(AssertionError, match="not in its place"):
        assert_prints(stale, output)


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_run_and_print_what_is_shown(page, store, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns("ml*", "*.db*"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # the other tests have the other cores
    text = (ROOT / page).read_text()
    steps = STEP.findall(text)
    assert any("Certified." in shown for _, shown in steps)

    for block, shown in steps:
        status, output = execute_block(block)
        assert status == (5 if re.search("Violated|Inconclusive", shown) else 0), output
        assert_prints(shown, output)
    for settings in re.findall(r"(?s)```yaml\n(.*?)```", text):
        assert settings in [path.read_text() for path in Path().glob("*.yaml")]
