"""Predictions by name, and the features behind them."""

from skmlx.inspection._inspection import explain, predict_labels

__all__ = ["explain", "predict_labels"]
