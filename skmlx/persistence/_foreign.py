"""The objects of other libraries, which skops stores, and what their versions mean for them."""

import io
import re
from collections.abc import Callable
from inspect import signature
from typing import Any
from zipfile import ZipFile

import sklearn
from sklearn.base import BaseEstimator

from skmlx.persistence._walk import descendants

SKOPS_SCHEMA = "schema.json"

_TREE_NODE = re.compile(rb'"__loader__":\s*"TreeNode"')


class VersionError(Exception):
    """A sound file needs another version of a library. The message follows the file's name."""


def dump_foreign(objects: list[Any], add_member: Callable[[str, bytes], None]) -> list[str]:
    """Add the members that skops writes, and return the names that it does not trust."""
    import skops.io  # which takes longer than loading a model that does without it

    content = skops.io.dumps(objects)
    names = skops.io.get_untrusted_types(data=content)
    if ours := [name for name in names if name.startswith("skmlx.")]:
        raise TypeError(
            f"Cannot save {ours[0].rpartition('.')[2]} where it lies: in a bound method, or in an "
            "object that hides its attributes. Use a function or an estimator that holds it."
        )
    with ZipFile(io.BytesIO(content)) as stored:
        for name in stored.namelist():
            add_member(name, stored.read(name))
    return names


def load_foreign(
    archive: ZipFile, sklearn_version: str, check_trust: Callable[[list[str]], None]
) -> Any:
    """Load a skops archive that was written under this version of scikit-learn."""
    import skops.io

    if not can_load_trees(sklearn_version) and _TREE_NODE.search(archive.read(SKOPS_SCHEMA)):
        raise VersionError(
            f"holds decision trees of scikit-learn {sklearn_version}, which the installed "
            f"{sklearn.__version__} cannot load. Install scikit-learn=={sklearn_version}, or fit "
            "the model again."
        )
    names = skops.io.get_untrusted_types(file=archive.fp)
    check_trust(names)
    loaded = skops.io.load(archive.fp, trusted=names)
    for value in descendants(loaded):
        if isinstance(value, BaseEstimator) and type(value).__module__.startswith("sklearn."):
            _add_new_parameters(value)
    return loaded


def can_load_trees(sklearn_version: str) -> bool:
    """scikit-learn 1.10 changed the nodes of its trees, and neither side reads the other's."""
    return is_since_1_10(sklearn_version) == is_since_1_10(sklearn.__version__)


def is_since_1_10(sklearn_version: str) -> bool:
    major, minor = re.findall(r"\d+", sklearn_version)[:2]
    return (int(major), int(minor)) >= (1, 10)


def _add_new_parameters(estimator: BaseEstimator) -> None:
    """Without those that scikit-learn has gained since, a model cannot be printed or cloned."""
    for name, parameter in signature(type(estimator)).parameters.items():
        if parameter.default is not parameter.empty and not hasattr(estimator, name):
            setattr(estimator, name, parameter.default)
