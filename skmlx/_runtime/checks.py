"""Checks of parameters and weights."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def check_sample_weight(
    sample_weight: Any, n_rows: int, n_labels: int | None = None
) -> np.ndarray | None:
    """Return float64 weights of shape (n_rows,) or, if `n_labels` is given, (n_rows, n_labels)."""
    if sample_weight is None:
        return None
    weight = np.asarray(sample_weight, dtype=np.float64)
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    shapes = [(n_rows,)] if n_labels is None else [(n_rows,), (n_rows, n_labels)]
    if weight.shape not in shapes:
        allowed = " or ".join(map(str, shapes))
        raise ValueError(f"sample_weight must have shape {allowed} here, not {weight.shape}.")
    invalid = np.argwhere(~np.isfinite(weight) | (weight < 0))
    if len(invalid):
        raise ValueError(
            f"sample_weight must be finite and not negative, but row {invalid[0, 0]} has "
            f"{weight[tuple(invalid[0])]}. Use 0 to leave a row out."
        )
    if not weight.any():
        raise ValueError("sample_weight is zero everywhere. At least one weight must be non-zero.")
    return weight


def check_option(name: str, value: Any, options: Collection[Any]) -> None:
    if not any(type(value) in (type(option), np.str_) and value == option for option in options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def check_integer(name: str, value: Any, minimum: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}, not {value!r}.")


def check_real(
    name: str, value: Any, low: float = 0, high: float = np.inf, *, ends: str = "()"
) -> None:
    """Check that `value` lies in an interval, whose `ends` are written as in "[)"."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
    above = number > low or (ends[0] == "[" and number == low)
    below = number < high or (ends[1] == "]" and number == high)
    if not (above and below):
        interval = f"{ends[0]}{low}, {high}{ends[1]}"
        raise ValueError(f"{name} must be a number in {interval}, not {value!r}.")


def make_rng(random_state: Seed) -> np.random.Generator:
    """Like scikit-learn's ``check_random_state``, but None never means the global state."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    return np.random.default_rng(random_state)
