"""A model chosen, blended and tuned from the data."""

from skmlx.auto._classifier import FEWEST_ROWS, AutoClassifier

__all__ = ["AutoClassifier"]
