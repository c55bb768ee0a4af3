"""A stack that takes the names and descriptions of labels as evidence."""

from dataclasses import replace
from numbers import Real
from typing import Any, Self, cast

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags

from skmlx._data.features import Features, Matrix, is_sparse, take_rows
from skmlx._data.labels import Labels
from skmlx._data.training import TrainingSet
from skmlx._estimator import FittedModel, layers, reads_raw_rows, score_method
from skmlx._runtime.checks import Seed, make_rng
from skmlx.decision import Constraining, Decider, Output
from skmlx.metrics import check_scores
from skmlx.model_selection import RelatedRows, Split, held_out_scores, make_folds
from skmlx.preprocessing import FeatureEncoder, clone_sharing
from skmlx.text._descriptions import label_texts, with_described_labels
from skmlx.text._evidence import LabelEvidence
from skmlx.text._fold_scores import FoldScores
from skmlx.text._stack import SharedStack
from skmlx.text._term_weighted import TermWeightedClassifier


class LabelTextClassifier(Decider):
    """Improve and calibrate a model's scores with what the labels' own names say about a text.

    One logistic regression, shared by all labels, is fitted to out-of-fold scores. It sees the
    score, the label's number of rows, how much of the label's name or description occurs in the
    text and, with `pretrained`, the cosine of their vectors. A second one adjusts the result for
    the other labels of the row. Names that say nothing about the rows get no weight.

    A described label needs no training row. One that `y` lacks becomes a further column.

    Parameters
    ----------
    estimator : estimator, default=None
        Any multilabel classifier; None means `TermWeightedClassifier`. It is given the output of
        `FeatureEncoder`, unless it is a pipeline or takes raw text itself.
    pretrained : bool, str, path or object, default=None
        A model as in `TextEmbedder`, or True for the default one. Without it, only words count.
    descriptions : dict or list of str, default=None
        What labels mean, by name, or for every label in order.
    cv : int, splitter or list of (train, test), default=5
        An integer means shuffled, stratified folds.
    keep, day_first : default=None
        As in `FeatureEncoder`.
    n_jobs : int, default=None
        Number of folds fitted at once; also lent to the encoder and to a skmlx base model.
    random_state : int, Generator or RandomState, default=None
        Seed of the folds and of an unseeded base model. With None the folds are always the same.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    estimator_ : estimator
        The fitted base model.
    encoder_ : FeatureEncoder or None
        The fitted encoder; None if `X` was a matrix of numbers, in which names find no text.

    Examples
    --------
    >>> from skmlx import predict_labels
    >>> topics = "python sql java rust excel linux docker redis react swift".split()
    >>> texts = [f"{ask} {topic}" for topic in topics for ask in ("help with", "a bug in", "why")]
    >>> tags = [[topic] for topic in topics for _ in range(3)]
    >>> model = LabelTextClassifier(descriptions={"kotlin": "the Kotlin language"}).fit(texts, tags)
    >>> list(predict_labels(model, ["help with kotlin"], k=1)[0])
    ['kotlin']
    """

    encoder_: FeatureEncoder | None
    stack_: SharedStack

    gives_only_scores = True
    takes_cell_weights = False
    takes_raw_features = True
    _own_fit_arguments = ("stack",)

    def __init__(
        self,
        estimator: Any = None,
        *,
        pretrained: Any = None,
        descriptions: Any = None,
        cv: Any = 5,
        keep: list[str] | None = None,
        day_first: bool | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.estimator = estimator
        self.pretrained = pretrained
        self.descriptions = descriptions
        self.cv = cv
        self.keep = keep
        self.day_first = day_first
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.sparse_output = sparse_output

    def with_own_labels(self, labels: Labels) -> Labels:
        return with_described_labels(super().with_own_labels(labels), self.descriptions)

    def labels_without_rows(self) -> np.ndarray:
        return self.stack_.is_rowless[-self.label_space_.n_columns :]

    def _default_models(self) -> dict[str, Any]:
        return {"estimator": TermWeightedClassifier()}

    def _read_target(self, y: Any) -> Labels:
        if any(isinstance(layer, FrozenEstimator) for layer in layers(self._base())):
            raise ValueError(
                "LabelTextClassifier must fit its estimator itself, to know how many rows each "
                "score rests on. Pass it unfrozen, or use CalibratedClassifier."
            )
        return super()._read_target(y)

    def _fit(self, data: TrainingSet) -> None:
        """`AutoClassifier` passes encoded rows, with the ``stack`` that it has learnt for them."""
        rng = make_rng(0 if self.random_state is None else self.random_state)
        base, stack = self._multilabel_base(data, rng), data.params.get("stack")
        data = replace(data, params=self._inner_params(data.params))
        self.encoder_ = None
        if stack is not None:
            self.fitted_, self.stack_ = FittedModel.fit(base, data), stack
            return
        encoded, evidence = self._encode(data)
        own = replace(data, groups=encoded.groups) if reads_raw_rows(base) else encoded
        self.fitted_ = FittedModel.fit(clone(base), own)
        encoded = replace(encoded, labels=self._completed(data.labels))
        folds = make_folds(self.cv, encoded, rng)
        self.stack_ = learn_stack(base, own, encoded, folds, evidence, self.n_jobs)

    def _encode(self, data: TrainingSet) -> tuple[TrainingSet, LabelEvidence | None]:
        texts, evidence = label_texts(data.labels.space, self.descriptions), None
        if not _holds_numbers(data.X):
            encoder = self.encoder_ = FeatureEncoder(
                keep=self.keep,
                day_first=self.day_first,
                pretrained=self.pretrained,
                n_jobs=self.n_jobs,
            )
            with config_context(transform_output="default"):
                X = encoder.fit_transform(data.X, data.labels, phrases=texts.phrases)
            groups = RelatedRows.of(data.X, data.labels, encoder.roles_, self.keep).joined_with(
                data.groups
            )
            data = replace(data, X=X, groups=groups)
            evidence = LabelEvidence.learn(encoder, X, texts)
        texts.check_can_be_used(evidence is not None)
        return data, evidence

    def _output(self, X: Features) -> Output:
        def probabilities() -> np.ndarray:
            encoded = X
            if self.encoder_ is not None:
                with config_context(transform_output="default"):
                    encoded = self.encoder_.transform(X)
            scores = self._base_scores(X if reads_raw_rows(self.estimator_) else encoded)
            return self.stack_(scores, cast(Matrix, encoded))

        output = Output(probabilities, are_margins=False)
        return Constraining(self.label_constraints()).apply(output)

    def _has_probabilities(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    def __sklearn_clone__(self) -> Self:
        return clone_sharing(self, "pretrained", BaseEstimator.__sklearn_clone__)

    def _has_margins(self) -> bool:
        return False


def learn_stack(
    model: Any,
    data: TrainingSet,
    encoded: TrainingSet,
    folds: list[Split],
    evidence: LabelEvidence | None,
    n_jobs: int | None,
) -> SharedStack:
    """Fit the stack to the out-of-fold scores of `model` for `data`."""
    _, scores = held_out_scores(model, data, folds, n_jobs)
    check_scores(scores, "The held-out output of the base model")
    # The scores come sorted by row, and the evidence fold by fold.
    order = np.argsort(np.concatenate([test for _, test in folds]), kind="stable")
    held_out = FoldScores.of(encoded, folds, evidence).take(order)
    return SharedStack.fit(scores, held_out, score_method(model) == "decision_function")


def _holds_numbers(X: Features) -> bool:
    if is_sparse(X):
        return True
    first = np.asarray(take_rows(X, slice(1)))
    if first.ndim != 2:
        return False
    if isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.dtype == object):
        # The first row does not tell, since a missing text is NaN.
        return all(isinstance(cell, Real | np.bool_) for row in X for cell in row)
    return first.dtype.kind in "biuf"
