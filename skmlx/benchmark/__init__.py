"""Run, store, test and report comparisons of multilabel strategies."""

from skmlx.benchmark._baseline import BaselineClassifier
from skmlx.benchmark._building import build_strategy
from skmlx.benchmark._compare import compare
from skmlx.benchmark._partial import Interrupted
from skmlx.benchmark._results import Results
from skmlx.benchmark._store import OUTPUTS
from skmlx.benchmark._strategies import strategies
from skmlx.benchmark._verdict import Verdict

__all__ = [
    "BaselineClassifier",
    "Interrupted",
    "Results",
    "Verdict",
    "build_strategy",
    "compare",
    "strategies",
]
