"""The base class of ensembles of several named models."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from skmlx._data.constraints import Constraints
from skmlx._data.features import Features
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import (
    FittedModel,
    NativeModel,
    final_estimator,
)
from skmlx._meta import (
    MetaEstimator,
)
from skmlx._runtime.parallel import run_tasks
from skmlx.decision import Constraining, Output
from skmlx.ensemble._shared_rules import shared_constraints
from skmlx.strategies import as_multilabel

Members = list[tuple[str, Any]]


class Committee(MetaEstimator):
    """A meta-estimator over ``(name, model)`` pairs, whose parameters nest under their names.

    A subclass supplies `_fit`, `_combined` and `_combined_margins`. The result is held to the
    label rules that all members keep.
    """

    n_jobs: int | None

    member_names_: list[str]
    members_: list[FittedModel]
    constraints_: Constraints | None = None

    _members_parameter: ClassVar[str]
    takes_missing_labels = True
    takes_cell_weights = True

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get parameters; `deep` adds each member under its name, and its own parameters."""
        params = super().get_params(deep)
        given = getattr(self, self._members_parameter)
        for name, model in given if deep and _are_pairs(given) else []:
            params[name] = model
            if hasattr(model, "get_params"):
                params.update({f"{name}__{key}": v for key, v in model.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``name=model`` replaces a member, and ``name="drop"`` leaves it out."""
        parameter = self._members_parameter
        members = params.pop(parameter, getattr(self, parameter))
        if members is None:
            default = self._default_models()[parameter]
            names = dict(default) if _are_pairs(default) else {}
            members = default if any(key.split("__")[0] in names for key in params) else None
        if _are_pairs(members) and any(name in params for name, _ in members):
            members = [(name, params.pop(name, model)) for name, model in members]
        setattr(self, parameter, members)
        return super().set_params(**params)

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members."""
        return [member.model for member in self.members_]

    @property
    def named_estimators_(self) -> dict[str, Any]:
        """The fitted members, by name."""
        return dict(zip(self.member_names_, self.estimators_, strict=True))

    def label_constraints(self) -> Constraints | None:
        return self.constraints_

    def check_state(self) -> None:
        if self.constraints_ is not None:
            self.constraints_.check(self.label_space_.n_columns)

    def with_own_labels(self, labels: Labels) -> Labels:
        for _, model in self._members():
            if isinstance(inner := final_estimator(model), NativeModel):
                labels = inner.with_own_labels(labels)
        return labels

    def labels_without_rows(self) -> np.ndarray | None:
        inner = map(final_estimator, self.estimators_)
        masks = [each.labels_without_rows() for each in inner if isinstance(each, NativeModel)]
        known = [mask for mask in masks if mask is not None]
        return np.any(known, axis=0) if known else None

    def _inner_models(self) -> dict[str, Any]:
        others = super()._inner_models()
        del others[self._members_parameter]
        return dict(self._members()) | others

    def _feature_readers(self) -> list[Any]:
        return [model for _, model in self._members()]

    def _pairs(self) -> Members:
        """All members as given, the dropped ones too."""
        return self._base(self._members_parameter)

    def _members(self) -> Members:
        pairs = self._pairs()
        return [pair for pair in pairs if not is_dropped(pair[1])] if _are_pairs(pairs) else []

    def _new_members(self, labels: Labels, rng: np.random.Generator) -> Members:
        """Check the members, and copy them for fitting."""
        pairs, parameter = self._pairs(), self._members_parameter
        if not self._members():
            raise ValueError(
                f"{parameter} must be a list of (name, model) pairs, not all of them dropped, "
                f"such as [('linear', LinearClassifier())], but it is {pairs!r}."
            )
        names = [name for name, _ in pairs]
        taken = self.get_params(deep=False).keys() if _are_pairs(getattr(self, parameter)) else ()
        for name in names:
            if names.count(name) > 1 or "__" in name or name in taken:
                raise ValueError(
                    f"A member cannot be named {name!r}. Names must differ from each other and "
                    f"from the parameters of {type(self).__name__}, and must not contain '__'."
                )
        members = self._members()
        n_jobs = self.n_jobs if len(members) == 1 else None
        return [(name, self._new_model(model, labels, rng, n_jobs)) for name, model in members]

    def _new_model(
        self, model: Any, labels: Labels, rng: np.random.Generator, n_jobs: int | None
    ) -> Any:
        return as_multilabel(self._copy(model, rng, n_jobs), labels, n_jobs)

    def _fit_members(
        self, members: Members, data: TrainingSet, params: list[dict[str, Any]] | None = None
    ) -> None:
        """Fit the members, each with fit parameters of its own if those are given."""
        self.member_names_ = [name for name, _ in members]
        models = [model for _, model in members]
        tasks = zip(models, params or [data.params] * len(models), strict=True)
        self.members_ = list(run_tasks(_fit_member, tasks, data, n_jobs=self.n_jobs, on="threads"))
        self.constraints_ = shared_constraints(self.members_)

    def _combined(self, X: Features) -> Output:
        """What the members say together, which may break their rules."""
        raise NotImplementedError

    def _combined_margins(self, X: Features) -> np.ndarray:
        raise NotImplementedError

    def _output(self, X: Features) -> Output:
        return Constraining(self.constraints_).apply(self._combined(X))

    def _probabilities(self, X: Features) -> np.ndarray:
        return self._output(X).scores()

    def _margins(self, X: Features) -> np.ndarray:
        output = Output.of(self._combined_margins(X), are_margins=True)
        return Constraining(self.constraints_).apply(output).scores()

    def _sets(self, X: Features) -> Any:
        return self._output(X).sets()

    def _top_k(self, X: Features, k: int) -> tuple[np.ndarray, np.ndarray]:
        allowed_top_k = self._output(X).top_k
        return super()._top_k(X, k) if allowed_top_k is None else allowed_top_k(k)


def _fit_member(task: tuple[Any, dict[str, Any]], data: TrainingSet) -> FittedModel:
    model, params = task
    return FittedModel.fit(model, replace(data, params=params))


def is_dropped(model: Any) -> bool:
    return isinstance(model, str) and model == "drop"


def _are_pairs(members: Any) -> bool:
    return isinstance(members, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
        for pair in members
    )
