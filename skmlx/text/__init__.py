"""Models for text: supervised term weights, and the names of labels as evidence."""

from skmlx.text._descriptions import LabelTexts, label_texts, with_described_labels
from skmlx.text._evidence import LabelEvidence
from skmlx.text._fold_scores import FoldScores
from skmlx.text._label_text import LabelTextClassifier, learn_stack
from skmlx.text._stack import SharedStack
from skmlx.text._term_weighted import TermWeightedClassifier

__all__ = ["LabelTextClassifier", "TermWeightedClassifier"]
