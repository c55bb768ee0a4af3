"""The base class of estimators that are built on a base model."""

from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from skmlx._data.features import Features
from skmlx._estimator import is_ours, layers
from skmlx.base import MultilabelClassifier
from skmlx.linear import LinearClassifier


class Wrapper(MultilabelClassifier):
    """A classifier whose first parameter, `estimator`, is a base model or None for the default.

    `X` reaches `_fit` and the other hooks as it came, and fit parameters arrive routed.
    """

    estimator: Any
    fit_arguments = None

    def fit(self, X: Features, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        return super().fit(X, y, **self._route("fit", sample_weight=sample_weight, **params))

    fit.__doc__ = MultilabelClassifier.fit.__doc__

    def set_params(self, **params: Any) -> Self:
        """Set parameters; a nested one such as ``estimator__C`` creates the default base model."""
        nested = any(name.startswith("estimator__") for name in params)
        if nested and params.get("estimator", self.estimator) is None:
            params["estimator"] = self._default_estimator()
        return super().set_params(**params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe how metadata reaches the base model."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        if hasattr(self, "partial_fit"):
            mapping.add(caller="partial_fit", callee="partial_fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self._base(), method_mapping=mapping)

    def _default_estimator(self) -> Any:
        return LinearClassifier()

    def _base(self) -> Any:
        """The base model, to be looked at; fit only what `_new_base` returns."""
        return self._default_estimator() if self.estimator is None else self.estimator

    def _new_base(self, rng: np.random.Generator | None = None) -> Any:
        """Clone the base model. `rng` fills its unset seeds, if our own `random_state` is set."""
        seeded = getattr(self, "random_state", None) is not None
        return fresh_copy(self._base(), rng if seeded else None, getattr(self, "n_jobs", None))

    def _route(self, method: str, **params: Any) -> dict[str, Any]:
        params = {name: value for name, value in params.items() if value is not None}
        if params and get_config()["enable_metadata_routing"]:
            return dict(process_routing(self, method, **params)["estimator"][method])
        return params

    def _check_features(self, X: Features) -> Features:
        return X

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        base = self._base()
        if hasattr(base, "__sklearn_tags__") and not isinstance(base, Pipeline):
            inputs = get_tags(base).input_tags
            tags.input_tags.allow_nan = inputs.allow_nan
            tags.input_tags.positive_only = inputs.positive_only
            tags.input_tags.pairwise = inputs.pairwise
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
    inner = layers(copy)[-1]
    if n_jobs is not None and is_ours(inner) and getattr(inner, "n_jobs", 1) is None:
        inner.n_jobs = n_jobs
    return copy
