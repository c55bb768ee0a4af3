"""Multilabel classification that fits into scikit-learn."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Names load on first use, so that importing the package and `skmlx --help` are instant.
_NAMES = {
    "inspection": ["explain", "predict_labels"],
    "auto": ["AutoClassifier"],
    "boosting": ["BoostedTreesClassifier", "RandomizedForestClassifier"],
    "decision": [
        "CalibratedClassifier",
        "SelectiveClassifier",
        "SetDecodingClassifier",
        "ThresholdClassifier",
        "TunedThresholdClassifier",
    ],
    "ensemble": [
        "ChainEnsemble",
        "LabelPartitionClassifier",
        "RAkEL",
        "StackingClassifier",
        "VotingClassifier",
    ],
    "linear": ["LinearClassifier", "LinearClassifierCV"],
    "neighbors": ["BRkNN", "MLkNN"],
    "neural": ["NeuralClassifier", "NeuralTextClassifier"],
    "persistence": ["load", "save"],
    "strategies": [
        "BinaryRelevance",
        "ClassifierChain",
        "LabelEmbeddingClassifier",
        "LabelPowerset",
        "OutputCodeClassifier",
    ],
    "structure": ["ConstrainedClassifier"],
    "text": ["LabelTextClassifier", "TermWeightedClassifier"],
    "tree": ["LabelTreeClassifier"],
}
_HOME = {name: module for module, names in _NAMES.items() for name in names}
_PACKAGES = [
    "benchmark",
    "datasets",
    "metrics",
    "model_selection",
    "plot",
    "preprocessing",
    "review",
    "sampling",
    "structure",
]

__all__ = ["all_estimators"]
__all__ += list(_HOME)


def all_estimators() -> list[tuple[str, type]]:
    """Return a ``(name, class)`` pair for every classifier in skmlx, sorted by name."""
    return [(name, __getattr__(name)) for name in sorted(_HOME) if name[0].isupper()]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"skmlx.{name}")
    if name in _HOME:
        return getattr(import_module(f"skmlx.{_HOME[name]}"), name)
    raise AttributeError(f"module 'skmlx' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_PACKAGES])
