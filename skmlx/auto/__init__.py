"""A model chosen, blended and tuned from the data."""

from skmlx.auto._classifier import AutoClassifier

__all__ = ["AutoClassifier"]
