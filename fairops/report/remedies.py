"""What to do about a model that is not certified. Each remedy is offered only where it can work."""

from __future__ import annotations

from collections.abc import Iterator

from ..certify.certificate import Certificate
from ..config.settings import Settings
from .wording import Remark

NO_REMEDY = "Another seed is no remedy, and every rerun adds to the risk of a false certificate."
_POOL_BELOW = 0.05


def remedies(settings: Settings, certificate: Certificate, model: str) -> list[Remark]:
    """`model` is the version as a command names it."""
    if certificate.verdict == "certified":
        return []
    # More rows only narrow a bound around its measure, so they help only one that is inside.
    if all(e.limit.admits(e.estimate) for e in certificate.evidence):
        found = [_more_rows(model), *_thinner_margin(settings, certificate)]
    elif certificate.verdict == "inconclusive":
        found = [_retrain(), *_thinner_margin(settings, certificate), *_wider_search(settings)]
    else:
        found = [*_drift(settings), *_wider_search(settings), _retrain()]
    return found


def _more_rows(model: str) -> Remark:
    return Remark(
        "Get more rows,",
        f"above all of the smallest group. `fairops check {model} FILE` tests this same model on "
        "new people, and can certify it.",
    )


def _retrain() -> Remark:
    return Remark(
        "Tune again with more rows,",
        "above all of the smallest group. This model did not measure inside the limit, so testing "
        "it again is unlikely to certify it.",
    )


def _thinner_margin(settings: Settings, certificate: Certificate) -> Iterator[Remark]:
    asked_to_seal = settings.evidence == "sealed" or settings.sealed_share is not None
    if certificate.evidence_kind == "sealed" and asked_to_seal and not settings.time:
        without = ", without `--sealed-share`," if settings.sealed_share else ""
        yield Remark(
            "Use every row:",
            f"`--evidence cross-fitted`{without} needs far fewer, for an approximate guarantee.",
        )
    if settings.intersect and len(settings.sensitive) > 1:
        yield Remark(
            "Limit each column on its own:",
            "without `--intersect` the groups are larger, but their combinations are not covered.",
        )
    if (settings.pool_below or 0) < _POOL_BELOW and _pooling_helps(certificate):
        yield Remark(
            "Pool the smallest groups:",
            f"`--pool-below {_POOL_BELOW:g}` tests them as one, and covers none of them alone.",
        )


def _pooling_helps(certificate: Certificate) -> bool:
    """Whether it would double the smallest group, which sets the margin."""
    now, pooled = [], []
    for table in certificate.counts.unweighted.tables:
        sizes = table.sum(axis=(1, 2))
        small = sizes < _POOL_BELOW * sizes.sum()
        now.append(sizes.min())
        merges = small.any() and not small.all()
        pooled.append(min(sizes[small].sum(), sizes[~small].min()) if merges else sizes.min())
    return bool(min(pooled) >= max(2 * min(now), 1))


def _drift(settings: Settings) -> Iterator[Remark]:
    if settings.time:
        yield Remark(
            "Look for a change over time.",
            f"The model was tested on the latest rows by {settings.time}. If people have changed, "
            "leave the oldest rows out.",
        )


def _wider_search(settings: Settings) -> Iterator[Remark]:
    if settings.methods and set(settings.methods) == {"baseline"}:
        yield Remark(
            "Let a method aim at the limit:", "`baseline` ignores it. Leave out `--methods`."
        )
