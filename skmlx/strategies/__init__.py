"""Ways to turn a multilabel problem into ordinary ones."""

from skmlx.strategies._chain import ClassifierChain
from skmlx.strategies._chain_inference import Chains
from skmlx.strategies._chain_order import chain_links, check_chainable, link_values
from skmlx.strategies._code_books import usual_length
from skmlx.strategies._codes import OutputCodeClassifier
from skmlx.strategies._embedding import LabelEmbeddingClassifier
from skmlx.strategies._label_sets import decode_margins
from skmlx.strategies._powerset import LabelPowerset
from skmlx.strategies._relevance import BinaryRelevance, as_multilabel

__all__ = [
    "BinaryRelevance",
    "ClassifierChain",
    "LabelEmbeddingClassifier",
    "LabelPowerset",
    "OutputCodeClassifier",
]
