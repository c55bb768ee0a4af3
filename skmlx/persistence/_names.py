"""The names under which a model file knows classes and functions."""

import sys
from importlib import import_module
from typing import Any

import skmlx

# skmlx itself builds models of these. They are stored as its own estimators are, so that such a
# model does not depend on scikit-learn's version.
SKLEARN_PARTS = [
    "sklearn.feature_selection.SelectKBest",
    "sklearn.frozen.FrozenEstimator",
    "sklearn.kernel_approximation.Nystroem",
    "sklearn.linear_model.Ridge",
    "sklearn.pipeline.Pipeline",
    "sklearn.preprocessing.Binarizer",
]


def is_ours(code: Any) -> bool:
    return str(code.__module__).partition(".")[0] == "skmlx"


def name_of(code: Any) -> str:
    """The public name of a class or function, or else the place where it is defined."""
    package = ".".join(str(code.__module__).split(".")[:2])
    for home in ["skmlx", package] if is_ours(code) else []:
        if code.__name__ in getattr(import_module(home), "__all__", []):
            return f"{home}.{code.__name__}"
    name = f"{package}.{code.__name__}"
    return name if name in SKLEARN_PARTS else f"{code.__module__}.{code.__name__}"


def find(name: str) -> Any:
    """Import what `name` stands for. Of skmlx, only public names are found."""
    home, _, member = name.rpartition(".")
    in_skmlx = name.startswith("skmlx.")
    if in_skmlx and ("._" in name or member not in getattr(import_module(home), "__all__", [])):
        raise ImportError(f"skmlx {skmlx.__version__} has no {name}")
    return getattr(import_module(home), member)


def check_findable(code: Any, path: str) -> None:
    """A file holds the name of a class or function, so that name must lead back to it."""
    if is_ours(code) and "._" in name_of(code):
        raise TypeError(f"Cannot save {path}: {code.__name__} is not a public part of skmlx.")
    is_nested = "." in code.__qualname__ or code.__name__ == "<lambda>"
    if is_nested and getattr(sys.modules.get(code.__module__), code.__name__, None) is not code:
        raise TypeError(
            f"Cannot save {path}: a model file holds no code, so {code.__qualname__} could not "
            "be found again. Define it, with a name, at the top level of a module."
        )
