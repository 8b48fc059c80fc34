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
NUMBER = r"\d+(?:[.,]\d+)*"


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
    """Its words must come out, but its figures may differ with the machine."""
    words = [] if line == "..." else line.split()
    words = [NUMBER.join(map(re.escape, re.split(NUMBER, word))) for word in words]
    return re.compile(re.sub("─+", "─+", r"\s+".join(words)))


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
        position = 0
        for line in shown.splitlines():
            found = pattern(line).search(output, position)
            assert found, f"{line!r} is not in its place in:\n{output}"
            position = found.end()
    for settings in re.findall(r"(?s)```yaml\n(.*?)```", text):
        assert settings in [path.read_text() for path in Path().glob("*.yaml")]
