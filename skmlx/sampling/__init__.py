"""Resampling for rare labels."""

from skmlx.sampling._mlsmote import MLSMOTE
from skmlx.sampling._random import RandomOverSampler

__all__ = ["MLSMOTE", "RandomOverSampler"]
