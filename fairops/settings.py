"""Everything that a run can be told, by flag, by pipeline file or from Python."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from .fairness.limits import DEFAULT_LIMIT, Limit


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    data: str | None = None
    target: str
    favourable: str
    sensitive: tuple[str, ...]
    intersect: bool = False
    protected: tuple[str, ...] = ()
    pool_below: float | None = Field(None, gt=0, lt=0.5)
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    allow_feature: tuple[str, ...] = ()
    person: str | None = None
    time: str | None = None
    sealed_share: float | None = Field(None, gt=0, lt=1)

    limit: tuple[str, ...] = (DEFAULT_LIMIT,)
    confidence: float = Field(0.95, gt=0.5, lt=1)
    objective: Literal["auto", "accuracy", "balanced_accuracy"] = "auto"
    cost_ratio: float | None = Field(None, gt=0, allow_inf_nan=False)
    allow_sensitive_at_predict: bool = False
    allow_randomised: bool = False
    require_certified: bool = False

    methods: tuple[str, ...] | None = None
    learners: tuple[str, ...] | None = None
    trials: int | None = Field(None, ge=1)
    time_budget: float | None = Field(None, gt=0, allow_inf_nan=False)
    folds: int = Field(5, ge=2, le=20)
    seed: int = Field(0, ge=0, lt=2**31)
    jobs: int | None = Field(None, ge=1)
    device: str = "auto"
    cluster: str | None = None
    resume: bool = False

    @property
    def limits(self) -> tuple[Limit, ...]:
        return tuple(Limit.parse(text) for text in self.limit)
