"""Models built from several multilabel models."""

from skmlx.ensemble._chains import ChainEnsemble
from skmlx.ensemble._partition import LabelPartitionClassifier
from skmlx.ensemble._rakel import RAkEL
from skmlx.ensemble._stacking import StackingClassifier
from skmlx.ensemble._voting import VotingClassifier

__all__ = [
    "ChainEnsemble",
    "LabelPartitionClassifier",
    "RAkEL",
    "StackingClassifier",
    "VotingClassifier",
]
