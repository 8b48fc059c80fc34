import json
import threading
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from fairops.config.pipeline import bundled_pipelines, load_settings
from fairops.config.settings import Settings
from fairops.errors import InputError
from fairops.population.prepare import prepare
from tests.population.helpers import LOANS, kinds, prepared
from tests.support import loans, run

BASE = "data: t.csv\ntarget: y\nfavourable: 1\nsensitive: sex\n"


@pytest.fixture
def load(tmp_path):
    def load(text, **flags):
        (tmp_path / "My Loans.yaml").write_text(text)
        return load_settings(tmp_path / "My Loans.yaml", flags)

    return load


def test_with_nothing_it_is_adult():
    assert load_settings(None, {"trials": None}) == load_settings("adult", {})


def test_the_flag_wins_and_paths_follow_the_file(load, tmp_path):
    settings = load(BASE + "seed: 3\nfolds: 4\npool-below: 1e-2\nintersect: yes\n", seed=0)
    assert (settings.seed, settings.folds, settings.pool_below) == (0, 4, 0.01)
    assert settings.intersect is True
    assert (settings.name, settings.data) == ("my-loans", str(tmp_path / "t.csv"))
    assert load(BASE, data="here.csv").data == "here.csv"
    assert load(BASE + "objective: accuracy", cost_ratio=5).objective == "auto"


def test_no_flag_makes_a_leak_or_a_group_a_feature_by_the_way():
    assert load_settings("bank", {"drop": ["job"]}).drop == ("duration", "job")
    assert load_settings("bank", {"allow_feature": ["duration"]}).drop == ()
    assert "race" in load_settings("adult", {"protected": ["age"]}).protected
    assert "sex" in load_settings("adult", {"sensitive": ["race"]}).protected


def test_an_option_replaces_what_it_contradicts(load):
    most = {"objective": "selection_rate", "limit": "bad_rate<=0.1"}
    assert load(BASE + "approve: 0.3", **most).approve == ()
    assert load(BASE + "objective: selection_rate", approve=0.3).objective == "auto"
    assert load(BASE + "objective: accuracy", approve=0.3).objective == "accuracy"
    settings = load(BASE + "increasing: [a, b]\ncode: a=-9", decreasing="a", code=["b=99"])
    assert (settings.increasing, settings.decreasing) == (("b",), ("a",))
    assert settings.code == ("a=-9", "b=99")


def test_a_renewal_s_settings_lie_under_the_pipeline_and_the_options(tmp_path):
    old = {"name": "loans", "target": "y", "favourable": "1", "sensitive": ("sex",), "folds": 3}
    old |= {"seed": 7, "trials": 9, "drop": ("leak",)}
    renew = partial(load_settings, inherit={"loans/2": old}.__getitem__)
    (tmp_path / "p.yaml").write_text("renew: loans/2\nseed: 1\ntrials: 2\nsensitive: race")

    plain = renew(None, {"renew": "loans/2", "data": "june.csv"})
    assert plain == Settings(**old, renew="loans/2", data="june.csv")
    found = renew(tmp_path / "p.yaml", {"trials": 4, "drop": "job"}, has_table=True)
    assert (found.name, found.folds, found.seed, found.trials) == ("loans", 3, 1, 4)
    assert (found.drop, found.protected) == (("leak", "job"), ("sex",))
    assert renew(None, {"renew": "loans/2", "name": "other"}, has_table=True).name == "other"
    with pytest.raises(InputError, match="--renew tunes on a new table"):
        renew(None, {"renew": "loans/2"})


@pytest.mark.parametrize(
    ("given", "shares"),
    [(None, ()), (0.3, (0.3,)), (["0.25, 0.5"], (0.25, 0.5)), ([0.2, "0.4"], (0.2, 0.4))],
)
def test_shares_as_any_release_stored_them_and_as_they_are_typed(given, shares):
    assert Settings(name="loans", approve=given, **LOANS).approve == shares


def test_verbose_is_not_stored_and_so_cannot_stop_a_resume(load):
    loud, quiet = load(BASE, verbose=True), load(BASE)
    assert loud.verbose and loud.model_dump() == quiet.model_dump()


@pytest.mark.parametrize(
    "text", ["yes", "No", "on", "01234", "1_000", "12:30", "2024-01-01", "1e3"]
)
def test_yaml_does_not_reinterpret_a_name(load, text):
    settings = load(
        f"data: t\ntarget: y\nfavourable: {text}\nsensitive: [{text}]\nkeep_rows:\n  {text}: {text}"
    )
    assert (settings.favourable, settings.sensitive) == (text, (text,))
    assert settings.keep_rows[text].values == (text,)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("limits: [a]", "unknown key 'limits'. Did you mean 'limit'"),
        ("sensitiv:", "Did you mean 'sensitive'"),
        ("derive: {a: {colum: b}}", "'derive.a.colum'. Did you mean 'column'"),
        ("derive: {a: {column: b}}", "derive.a.cases in .* is missing"),
        ("keep_rows: {a: {min: 2, max: 1}}", "range is empty"),
        ("keep_rows: [a]", "must be lines of"),
        ("target: z", "line 5 .* 'target' appears twice"),
        ("name: >50K", "line 5 is not valid YAML"),
        ("name: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("folds: many", "folds in .* must be an integer, not 'many'"),
        ("limit: []", "limit in .* is empty"),
        ("confidence: 95", "must be less than 1, not 95. Write 95% as 0.95."),
        ("pool_below: 2", "must be less than 0.5, not 2. Write 2% as 0.02."),
        ("seed: !!int one", "does not fit its `!!` tag"),
        ("limit: demographic_parity_difference<=0", "no sample can certify 0"),
        ("limit: demographic_parity_ratio>=1", "no sample can certify 0"),
        ("limit: parity<=0.1", "Unknown metric"),
        ("name: a/b", "cannot name a model"),
        ("name: Loans@2", "cannot name a model"),
        ("approve: [0.5, 0.25]", "each must be above the one before"),
        ("approve: 30", "write 30% as 0.3"),
        ("objective: selection_rate", "would let everyone be approved"),
        ("reasons: {R1: {columns: a, txt: b}}", "'reasons.R1.txt'. Did you mean 'text'"),
        ("reasons: {R1: {columns: a}}", "Give either `text`"),
        ("drop: [{a: b}]", "drop in .* must be a string, not a dict"),
        ("protected: y", "is the target"),
        ("cost_ratio: 2\nobjective: accuracy", "leave out --objective"),
    ],
)
def test_a_mistake_is_explained(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(BASE + text)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--data", "t.csv", "--target", "y", "--sensitive", "s"], "--favourable"),
        (["--folds", "1"], "--folds must be greater than or equal to 2"),
        (["loans.csv"], "Give it with --data"),
        (["adlut"], "Did you mean 'adult'"),
        (["infor"], "--data"),
        (["--data", "absent.csv", *(f"--{k}={v}" for k, v in LOANS.items())], "no file absent.csv"),
    ],
)
def test_the_command_ends_with_status_2(arguments, cause):
    ran = run("validate", *arguments)
    assert (ran.status, ran.stdout) == (2, "")
    assert cause in ran.stderr


@pytest.mark.parametrize(
    ("file", "name"), [("Préstamos 2024 (v2).csv.gz", "prestamos-2024-v2"), ("_a@b_.XLSX", "a-b")]
)
def test_a_name_from_a_file_is_mended(file, name):
    assert load_settings(None, LOANS | {"data": file}).name == name


def test_files_named_in_another_script_do_not_share_a_model():
    assert (
        len({load_settings(None, LOANS | {"data": f}).name for f in ("贷款.csv", "招聘.csv")}) == 2
    )


@pytest.mark.parametrize("name", bundled_pipelines())
def test_settings_survive_json(name):
    settings = load_settings(name, {"methods": ["plugin, baseline"]}, has_table=True)
    assert settings.methods == ("plugin", "baseline")
    assert (
        Settings.model_validate(json.loads(json.dumps(settings.model_dump(mode="json"))))
        == settings
    )


@pytest.mark.parametrize(
    ("name", "counts", "leak"),
    [
        ("adult", {"Female": [9592, 1179], "Male": [15128, 6662]}, "fnlwgt"),
        ("bank", {"25 to 60": [38634, 4580], "under 25 or over 60": [1288, 709]}, "duration"),
        ("credit", {"male": [191, 499], "female": [109, 201]}, "personal_status"),
        ("hepatitis", {"female": [0, 16], "male": [32, 107]}, "protime"),
        ("nursery", {"convenient": [2160, 4320], "inconv": [2160, 4320]}, "class"),
    ],
)
def test_bundled_pipelines_have_the_thesis_counts(name, counts, leak):
    dataset = prepare(
        load_settings(name, {"keep_rows": {"part": "train"}} if name == "adult" else {})
    )
    by_label = dataset.label_counts()[0].sum(axis=0)[:, :2].tolist()
    assert dataset.unlabelled_rows == 0
    assert dict(zip(dataset.schema.groupings[0].names, by_label, strict=True)) == counts
    assert leak in dataset.table
    assert leak not in kinds(dataset)


def test_a_download_is_checked_and_then_cached(tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    loans(200).to_csv(tmp_path / "t.csv", index=False)
    digest = sha256((tmp_path / "t.csv").read_bytes()).hexdigest()
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/t.csv"
        try:
            with pytest.raises(InputError, match="SHA-256"):
                prepared(download={"url": url, "sha256": "0" * 64})
            assert prepared(download={"url": url, "sha256": digest}).total_rows == 200
            (tmp_path / "t.csv").unlink()
            assert prepared(download={"url": url, "sha256": digest}).total_rows == 200
            with pytest.raises(InputError, match=r"Cannot download.*--data"):
                prepared(download={"url": url, "sha256": "1" * 64})
        finally:
            server.shutdown()
