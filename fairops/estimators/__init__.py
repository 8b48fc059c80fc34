"""Each method as a scikit-learn classifier."""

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
]
