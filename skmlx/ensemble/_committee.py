"""The base class of ensembles of several named models."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from skmlx._data.features import Features, take_rows
from skmlx._data.labels import Labels
from skmlx._estimator import fit_model, is_ours, layers
from skmlx._meta import fresh_copy
from skmlx._runtime.parallel import run_tasks
from skmlx.base import MultilabelClassifier
from skmlx.metrics import scores_in
from skmlx.strategies import BinaryRelevance

Members = list[tuple[str, Any]]


class Committee(MultilabelClassifier):
    """A classifier over ``(name, model)`` pairs, whose parameters nest under their names.

    `X` reaches the members as it came, and they decide what targets and weights they take.
    """

    n_jobs: int | None
    random_state: Any

    _members_parameter: ClassVar[str]
    fit_arguments = None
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
            default = self._default_members()
            names = dict(default) if _are_pairs(default) else [parameter]
            members = default if any(key.split("__")[0] in names for key in params) else None
        if _are_pairs(members) and any(name in params for name, _ in members):
            members = [(name, params.pop(name, model)) for name, model in members]
        setattr(self, parameter, members)
        return super().set_params(**params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe how metadata reaches the members."""
        return self._router(self._members())

    @property
    def named_estimators_(self) -> dict[str, Any]:
        """The fitted members, by name."""
        return dict(zip(self.member_names_, self.estimators_, strict=True))

    def _default_members(self) -> Any:
        raise NotImplementedError

    def _base(self) -> Any:
        given = getattr(self, self._members_parameter)
        return self._default_members() if given is None else given

    def _pairs(self) -> Members:
        """All members as given, the dropped ones too."""
        return self._base()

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
        """Copy `model`; one that knows only a single target is fitted once for each label."""
        copy = fresh_copy(model, None if self.random_state is None else rng, n_jobs)
        if labels.space.is_classes or isinstance(copy, FrozenEstimator):
            return copy
        alone = takes_one_target(copy, labels.shape[1])
        return BinaryRelevance(copy, n_jobs=n_jobs) if alone else copy

    def _route(self, models: Members, **params: Any) -> dict[str, dict[str, Any]]:
        """Each model's fit parameters: all of them, or under metadata routing those requested."""
        params = {name: value for name, value in params.items() if value is not None}
        if not (params and get_config()["enable_metadata_routing"]):
            return {name: params for name, _ in models}
        routed = process_routing(self._router(models), "fit", **params)
        return {name: dict(routed[name]["fit"]) if name in routed else {} for name, _ in models}

    def _router(self, models: Members) -> MetadataRouter:
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        trained = {name: model for name, model in models if not isinstance(model, FrozenEstimator)}
        return router.add(**trained, method_mapping=mapping)

    def _fit_members(
        self, members: Members, X: Features, labels: Labels, params: dict[str, dict[str, Any]]
    ) -> None:
        tasks = [(model, params[name]) for name, model in members]
        self.member_names_ = [name for name, _ in members]
        self.estimators_ = list(
            run_tasks(_fit_member, tasks, X, labels, n_jobs=self.n_jobs, on="threads")
        )

    def _member_scores(self, model: Any, X: Features, method: str | None = None) -> np.ndarray:
        """A fitted model's scores in our columns, which a frozen one may hold in another order."""
        space = self.label_space_
        return scores_in(space, model, X, method)[:, -space.n_columns :]

    def _check_features(self, X: Features) -> Features:
        return X

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        models = [model for _, model in self._members()]
        if models and all(
            hasattr(model, "__sklearn_tags__") and not isinstance(model, Pipeline)
            for model in models
        ):
            inputs = [get_tags(model).input_tags for model in models]
            tags.input_tags.allow_nan = all(each.allow_nan for each in inputs)
            tags.input_tags.positive_only = any(each.positive_only for each in inputs)
        return tags


def takes_one_target(model: Any, n_labels: int) -> bool:
    """Whether `model` would take labels only as one vector, as scikit-learn's take a lone label."""
    inner = layers(model)[-1]
    if is_ours(inner) or not hasattr(inner, "__sklearn_tags__"):
        return False
    tags = get_tags(inner)
    if tags.classifier_tags is None:
        return False
    return n_labels == 1 or not (tags.classifier_tags.multi_label or tags.target_tags.multi_output)


def is_dropped(model: Any) -> bool:
    return isinstance(model, str) and model == "drop"


def _are_pairs(members: Any) -> bool:
    return isinstance(members, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
        for pair in members
    )


def _fit_member(task: tuple[Any, dict[str, Any]], X: Features, labels: Labels) -> Any:
    model, params = task
    if isinstance(model, FrozenEstimator):
        # Fail now, not at the first prediction, if it is not fitted or its columns do not fit.
        check_is_fitted(model.estimator)
        scores_in(labels.space, model, take_rows(X, slice(1)))
        return model
    return fit_model(model, X, labels, **params)
