"""A data set, its folds, and the features of each fold."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import joblib
import numpy as np
from scipy import sparse

from skmlx._data.features import Features, as_rows, count_rows
from skmlx._data.labels import Labels, LabelSpace, read_labels
from skmlx._data.training import TrainingSet
from skmlx._kernels.cooccurrence import shared_rows
from skmlx._meta import fresh_copy
from skmlx._runtime.display import listed
from skmlx.benchmark._columns import blanked, described, places_in, set_aside, table_roles
from skmlx.benchmark._records import DataSummary
from skmlx.benchmark._rule import Trial
from skmlx.benchmark._splitting import grouped_rows, split
from skmlx.datasets import Dataset
from skmlx.preprocessing import FeatureEncoder

# What an entrant is shown: the preprocessor's output, the features as they came, or nothing.
View = Literal["prepared", "raw", "blind"]


@dataclass(frozen=True, eq=False)
class Fold:
    train: TrainingSet
    test: TrainingSet
    # Whether there is no other fold, so that the error of a score must come from its test rows.
    is_alone: bool
    seed: int
    # The labels that are in Y only for the sake of rows that this fold does not train on.
    is_unseen: np.ndarray

    @cached_property
    def trial(self) -> Trial | None:
        return Trial.of(self.train, self.seed)


@dataclass(frozen=True, eq=False)
class Problem:
    """The halves of each split index `train` and `test`, which may be the same rows."""

    train: TrainingSet
    test: TrainingSet
    splits: list[tuple[Any, Any]]
    summary: DataSummary
    keep: Any
    seed: int
    # The labels that the training data names although none of its rows has them.
    is_declared: np.ndarray

    def digest(self) -> str:
        parts = [self.train.X, self.test.X, self.train.labels, self.test.labels, self.train.groups]
        return joblib.hash([self.splits, *map(_content, parts)], "sha1", coerce_mmap=True)

    def prepare(self, index: int, views: Collection[View], preprocessor: Any) -> dict[View, Fold]:
        """Return one fold in each of `views`; the preprocessor learns from its training rows."""
        train_rows, test_rows = self.splits[index]
        train, test = self.train.take(train_rows), self.test.take(test_rows)
        features: dict[View, tuple[Features, Features]] = {
            "raw": (train.X, test.X),
            "blind": (np.zeros((len(train), 1)), np.zeros((len(test), 1))),
        }
        if "prepared" in views:
            copy = fresh_copy(preprocessor)
            target = train.labels if isinstance(copy, FeatureEncoder) else train.labels.plain()
            features["prepared"] = copy.fit_transform(train.X, target), copy.transform(test.X)
        is_unseen = _never_on(train.labels) & ~self.is_declared
        train = replace(train, labels=train.labels.model_columns())
        is_alone = len(self.splits) == 1
        return {
            view: Fold(
                train.with_features(X), test.with_features(X_test), is_alone, self.seed, is_unseen
            )
            for view, (X, X_test) in features.items()
        }


def make_problems(X: Any, Y: Any, cv: Any, seed: int, **each: Any) -> dict[str, Problem]:
    """Read the arguments of `compare`. With several data sets, those in `each` go by name."""
    if not isinstance(X, Mapping):
        data = X if Y is None and isinstance(X, Dataset) else (X, Y)
        name = getattr(data, "name", "data")
        return {name: _problem(name, data, cv, seed, **each)}
    if not X or Y is not None:
        raise ValueError("For several data sets, pass X={'name': (X, Y), ...} and no Y.")
    for key, value in each.items():
        if value is not None and not (isinstance(value, Mapping) and set(value) <= set(X)):
            raise ValueError(f"With several data sets, {key} must be a dict with keys {list(X)}.")
    # A list of splits serves every data set, but a generator would be spent on the first.
    cv = list(cv) if hasattr(cv, "__next__") else cv
    problems = {}
    for name, data in X.items():
        own = {key: (value or {}).get(name) for key, value in each.items()}
        problems[str(name)] = _problem(str(name), data, cv, seed, **own)
    return problems


def _problem(
    name: str, data: Any, cv: Any, seed: int, *, test: Any, groups: Any, time: Any, keep: Any
) -> Problem:
    X, labels = read_pair(data, name)
    roles = table_roles(X, labels, keep)
    aside = set_aside(roles)
    train, related = grouped_rows(X, labels, groups, roles, keep)
    declared = set(labels.space.names[_never_on(labels)].tolist())
    splits: list[Any]
    if test is None:
        splits, splitting, notes = split(train, related, cv, groups, time, seed)
        ratio = float(np.mean([len(tested) / max(len(learnt), 1) for learnt, tested in splits]))
        test, counted = train, labels.on
    else:
        if groups is not None or time is not None:
            raise ValueError("groups and time shape folds, and with test there are none. Pass one.")
        X_test, truth = read_pair(test, f"The test set of {name}")
        labels, truth, notes = _in_one_space(labels, truth)
        train = replace(train, labels=labels)
        test = TrainingSet(blanked(X_test, places_in(X_test, X, aside)), truth)
        splits, counted = [(slice(None), slice(None))], sparse.vstack([labels.on, truth.on], "csr")
        splitting, ratio = f"tested on {len(test):,} of them", len(test) / len(train)
    if doubtful := {at: role for at, role in enumerate(roles) if role.may_be_copy}:
        remedy = "If one was made from the label, the scores are too high: drop it (--ignore)."
        notes.insert(0, f"features that may copy a label: {described(doubtful)}. {remedy}")
    if aside:
        remedy = "To use one as a feature, name it in keep (--keep)."
        notes.insert(0, f"set aside for every entrant: {described(aside)}. {remedy}")
    common, shared = shared_rows(counted, 25)
    n_features = math.prod(X.shape[1:]) if hasattr(X, "shape") else np.size(X[0])
    summary = DataSummary(
        name=name,
        n_rows=counted.shape[0],
        n_features=n_features - len(aside),
        n_folds=len(splits),
        test_ratio=ratio,
        splitting=splitting,
        label_names=list(map(str, labels.space.names.tolist())),
        label_counts=np.bincount(counted.indices, minlength=labels.shape[1]).tolist(),
        common_labels=common.tolist(),
        shared_rows=shared.tolist(),
        notes=notes,
    )
    is_declared = np.array([name in declared for name in labels.space.names.tolist()])
    return Problem(train, test, splits, summary, keep, seed, is_declared)


def _never_on(labels: Labels) -> np.ndarray:
    on, _ = labels.named_columns().counts()
    return on == 0


def read_pair(data: Any, name: str) -> tuple[Features, Labels]:
    if not isinstance(data, Dataset) and not (isinstance(data, tuple | list) and len(data) == 2):
        raise ValueError(f"{name} must be a Dataset or a pair (X, Y), not {type(data).__name__}.")
    X, Y = (data.X, data.labels) if isinstance(data, Dataset) else data
    X, labels = as_rows(X), read_labels(Y)
    if count_rows(X) != len(labels):
        raise ValueError(f"{name} has {count_rows(X)} rows of X, but {len(labels)} rows of Y.")
    if labels.on.nnz == 0:
        raise ValueError(f"{name} has no row with a label, so there is nothing to compare on.")
    return X, labels


def _in_one_space(train: Labels, test: Labels) -> tuple[Labels, Labels, list[str]]:
    """Give both sides the labels of either, so that a label new in the test rows is a miss."""
    if train.space.is_classes != test.space.is_classes:
        raise ValueError("One of the training and test targets holds classes and the other labels.")
    known, new = test.align(train.space)
    if new.shape[1] == 0:
        return train, known, []
    if new.shape[1] == test.shape[1]:
        raise ValueError(
            f"The test labels ({new.space.names[0]!r}, ...) share no name with the training "
            f"labels ({train.space.names[0]!r}, ...). Give both the same names."
        )
    names = np.concatenate([train.space.names, new.space.names])
    space = LabelSpace(np.sort(names) if train.space.is_classes else names, train.space.form)
    note = f"test labels that training lacks count as misses: {listed(new.space.names)}."
    return train.align(space)[0], test.align(space)[0], [note]


def _content(part: Any) -> Any:
    """Reduce data to arrays and lists, whose pickles do not hold caches or buffer padding."""
    if isinstance(part, Labels):
        return [part.space.form, part.space.names.tolist(), *map(_content, (part.on, part.missing))]
    if sparse.issparse(part):
        return [part.shape, part.data, part.indices, part.indptr]
    if hasattr(part, "columns"):
        return [list(part.columns), *(_content(part[name]) for name in part.columns)]
    if hasattr(part, "to_numpy"):
        return [str(part.dtype), _content(part.to_numpy())]
    if isinstance(part, list | tuple) or getattr(part, "dtype", None) == object:  # noqa: E721
        # One string is hashed far faster than many.
        plain = part.tolist() if isinstance(part, np.ndarray) else part
        return repr(plain) if all(isinstance(v, str | float | None) for v in plain) else plain
    return part
