"""The audit of a real run's decisions. The rest of the audit is tested in tests/auditing."""

from tests.support import run

OUTCOMES = ("--target", "repaid", "--target-favourable", "good")


def test_the_output_of_predict_feeds_it(tuned, tmp_path):
    rows, out = tmp_path / "sealed.csv", tmp_path / "decided.csv"
    tuned.dataset.table.iloc[tuned.dataset.held_out.positions].to_csv(rows, index=False)
    kept = ("--keep", "sex", "--keep", "repaid")
    assert run("predict", "loans", rows, "--out", out, *kept).status == 0
    result = run(
        *("audit", out, "--decision", "decision", "--favourable", "good", "--sensitive", "sex"),
        *(*OUTCOMES, "--limit", tuned.settings.limit[0], "--json"),
    ).json

    (certified,) = tuned.to_json()["limits"]
    (found,) = result["limits"]
    assert (found["shown"], found["refuted"]) == (certified["shown"], False)
    # What a run stores may be rounded, and an audit is exact.
    exact = tuned.findings.certificate.evidence[0]
    assert (found["estimate"], found["bound"]) == (exact.estimate, exact.bound)
