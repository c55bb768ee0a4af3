"""Predictions by name, and the features behind them."""

from skmlx.inspection._explain import explain
from skmlx.inspection._names import predict_labels

__all__ = ["explain", "predict_labels"]
