"""The base class of estimators that are built on other models."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from skmlx._data.features import Features
from skmlx._estimator import final_estimator, reads_raw_rows, tags_of
from skmlx.base import MultilabelClassifier
from skmlx.linear import LinearClassifier


class MetaEstimator(MultilabelClassifier):
    """A classifier with other models among its parameters, where None stands for a default.

    `X` reaches the hooks as it came. Weights, groups and fit parameters travel in the
    `TrainingSet`, from which each model gets what it takes when it is fitted.
    """

    estimator: Any

    # The arguments of `fit` that are for this estimator, and not for the inner models.
    _own_fit_arguments: ClassVar[tuple[str, ...]] = ()

    def set_params(self, **params: Any) -> Self:
        """Set parameters; a nested one such as ``estimator__C`` creates the default model."""
        for parameter, default in self._default_models().items():
            is_nested = any(name.startswith(f"{parameter}__") for name in params)
            if is_nested and params.get(parameter, getattr(self, parameter)) is None:
                params[parameter] = default
        return super().set_params(**params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe how metadata reaches the inner models."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        if hasattr(self, "partial_fit"):
            mapping.add(caller="partial_fit", callee="partial_fit")
        models = self._inner_models().items()
        trained = {name: model for name, model in models if not isinstance(model, FrozenEstimator)}
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(**trained, method_mapping=mapping)

    def check_fit_arguments(self, method: str, params: dict[str, Any]) -> None:
        params = self._inner_params(params)
        if params and get_config()["enable_metadata_routing"]:
            self.get_metadata_routing().validate_metadata(method=method, params=params)

    @property
    def takes_raw_features(self) -> bool:  # type: ignore[override]
        return all(map(reads_raw_rows, self._feature_readers()))

    def _inner_params(self, params: dict[str, Any]) -> dict[str, Any]:
        return {name: params[name] for name in params if name not in self._own_fit_arguments}

    def _default_models(self) -> dict[str, Any]:
        """What None means, for each parameter that holds a model."""
        return {"estimator": LinearClassifier()}

    def _base(self, parameter: str = "estimator") -> Any:
        """The model that a parameter holds, to be looked at; fit only a `_copy` of it."""
        given = getattr(self, parameter)
        return self._default_models()[parameter] if given is None else given

    def _inner_models(self) -> dict[str, Any]:
        return {parameter: self._base(parameter) for parameter in self._default_models()}

    def _feature_readers(self) -> list[Any]:
        """The inner models to which `X` goes."""
        return [self._base()]

    def _copy(self, model: Any, rng: np.random.Generator | None, n_jobs: int | None) -> Any:
        """Clone `model`. `rng` fills its unset seeds, if our own `random_state` is set."""
        is_seeded = getattr(self, "random_state", None) is not None
        return fresh_copy(model, rng if is_seeded else None, n_jobs)

    def _new_base(self, rng: np.random.Generator | None = None) -> Any:
        return self._copy(self._base(), rng, getattr(self, "n_jobs", None))

    def _reads_numbers(self) -> bool:
        readers = self._feature_readers()
        return all(isinstance(m, MultilabelClassifier) and m._reads_numbers() for m in readers)

    def _has_probabilities(self) -> bool:
        return hasattr(self._base(), "predict_proba")

    def _has_margins(self) -> bool:
        return not self._has_probabilities()

    def _check_features(self, X: Features) -> Features:
        return X

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # A pipeline's tags say nothing about its input.
        readers = [None if isinstance(m, Pipeline) else tags_of(m) for m in self._feature_readers()]
        inputs = [reader.input_tags for reader in readers if reader is not None]
        if inputs and len(inputs) == len(readers):
            tags.input_tags.allow_nan = all(each.allow_nan for each in inputs)
            tags.input_tags.positive_only = any(each.positive_only for each in inputs)
            tags.input_tags.pairwise = all(each.pairwise for each in inputs)
        return tags


def fresh_copy(
    model: Any, rng: np.random.Generator | None = None, n_jobs: int | None = None
) -> Any:
    """Clone `model`, drawing its unset seeds from `rng` and lending `n_jobs` to a skmlx model."""
    if not hasattr(model, "fit"):
        raise TypeError(f"The base model must be a scikit-learn estimator, not {model!r}.")
    copy = clone(model)
    if copy is model:  # frozen
        return copy
    if rng is not None:
        params = copy.get_params()
        unset = [n for n in params if n.split("__")[-1] == "random_state" and params[n] is None]
        copy.set_params(**{name: int(rng.integers(2**31)) for name in unset})
    inner = final_estimator(copy)
    if isinstance(inner, MultilabelClassifier) and getattr(inner, "n_jobs", 1) is None:
        inner.n_jobs = n_jobs
    return copy
