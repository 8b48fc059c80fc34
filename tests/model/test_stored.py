"""What a released version stored must open, whole, in every later one."""

import io
import json
import zipfile
from pathlib import Path

import pytest

from fairops.errors import InputError
from fairops.evidence.certificate import Certificate
from fairops.methods.table import METHODS
from fairops.model import file
from fairops.model.parts import BY_NAME
from fairops.selection.candidates import Candidate

STORED = Path(__file__).parent / "stored"
PRESENT = STORED / f"format-{file.FORMAT_VERSION}"


def read(path):
    return json.loads(path.read_text())


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.zip")), ids=lambda path: path.stem)
def test_a_stored_model_decides_as_it_did(path):
    expected = read(path.parent / "answers.json")[path.stem]
    model = file.loads(path.read_bytes())
    decisions, scores, probabilities = decided = model.decisions(read(path.parent / "rows.json"))
    assert decided.tier == expected.get("tier")
    assert (model.card and decided.points.tolist()) == expected.get("points")
    none = [float("nan")] * len(scores)
    assert probabilities == pytest.approx(
        expected.get("probabilities", none), abs=1e-8, nan_ok=True
    )
    assert decisions == expected["decisions"]
    assert scores == pytest.approx(expected["scores"], abs=1e-8)


def test_every_method_and_every_part_has_a_stored_model():
    assert METHODS.keys() <= {path.stem for path in PRESENT.glob("*.zip")}
    indexes = (zipfile.Path(path, "model.json") for path in PRESENT.glob("*.zip"))
    stored = {part["type"] for index in indexes for part in read(index)["parts"]}
    # Only re-saved models have the first two, and only the models of earlier formats a lottery.
    assert stored == BY_NAME.keys() - {"former_column", "former_attribute", "lottery"}


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_a_stored_certificate_and_a_study_s_candidate_open(folder):
    stored = read(folder / "certificate.json")
    opened = Certificate.from_json(stored).to_json()
    pairs = zip(stored["limits"], opened["limits"], strict=True)
    assert all(before.items() <= after.items() for before, after in pairs)
    assert (opened["verdict"], opened["objective"]["value"]) == (
        stored["verdict"],
        stored["objective"]["value"],
    )
    for grouping, groups in stored["groups"].items():
        assert all(
            was.items() <= opened["groups"][grouping][g].items() for g, was in groups.items()
        )
    candidate = read(folder / "candidate.json")
    # These steered only the search of the release that wrote them, which no other can resume.
    retired = {"estimates_group", "randomised", "log_chance"}
    opened = Candidate.from_json(candidate).to_json()
    assert all(opened[key] == candidate[key] for key in candidate.keys() - retired)


def test_a_newer_format_is_refused():
    with zipfile.ZipFile(newer := io.BytesIO(), "w") as archive:
        archive.writestr("model.json", json.dumps({"format": file.FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match="Upgrade fairops"):
        file.loads(newer.getvalue())


def test_half_a_file_is_refused():
    with pytest.raises(InputError, match="not a whole fairops model"):
        file.loads((PRESENT / "plugin.zip").read_bytes()[:900])
