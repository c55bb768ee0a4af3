"""Give stored estimators of scikit-learn the parameters that it has gained since."""

from inspect import signature
from typing import Any

from sklearn.base import BaseEstimator

from skmlx.persistence._state import SCALARS
from skmlx.persistence._walk import children


def add_new_parameters(value: Any, seen: set[int]) -> None:
    """Set them to their defaults, in place. Without them a model cannot be printed or cloned."""
    seen.add(id(value))
    if isinstance(value, BaseEstimator) and type(value).__module__.startswith("sklearn."):
        for name, parameter in signature(type(value)).parameters.items():
            if parameter.default is not parameter.empty and not hasattr(value, name):
                setattr(value, name, parameter.default)
    for child in children(value).values():
        if type(child) not in SCALARS and id(child) not in seen:
            add_new_parameters(child, seen)
