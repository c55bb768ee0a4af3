"""Ways to turn a multilabel problem into ordinary ones."""

from skmlx.strategies._chain import ClassifierChain
from skmlx.strategies._codes import OutputCodeClassifier
from skmlx.strategies._embedding import LabelEmbeddingClassifier
from skmlx.strategies._powerset import LabelPowerset
from skmlx.strategies._relevance import BinaryRelevance

__all__ = [
    "BinaryRelevance",
    "ClassifierChain",
    "LabelEmbeddingClassifier",
    "LabelPowerset",
    "OutputCodeClassifier",
]
