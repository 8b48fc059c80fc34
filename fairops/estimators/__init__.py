"""Each method as a scikit-learn classifier."""

from .base import UncertifiedWarning
from .classifiers import (
    AdversarialClassifier,
    BaselineClassifier,
    CovarianceClassifier,
    DecoupledClassifier,
    PluginClassifier,
    ReductionsClassifier,
)

__all__ = [
    "AdversarialClassifier",
    "BaselineClassifier",
    "CovarianceClassifier",
    "DecoupledClassifier",
    "PluginClassifier",
    "ReductionsClassifier",
    "UncertifiedWarning",
]
