"""Keras networks as multilabel classifiers. TensorFlow is imported only when it is needed."""

from skmlx.neural._classifier import NeuralClassifier
from skmlx.neural._text import NeuralTextClassifier

__all__ = ["NeuralClassifier", "NeuralTextClassifier"]
