"""Vectors of texts from a pretrained model."""

import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skmlx._data.features import Features, as_rows
from skmlx._runtime.checks import check_integer, check_option
from skmlx._runtime.display import shown
from skmlx.pretrained import (
    DEFAULT_MODEL,
    POOLINGS,
    Encoder,
    embed_with,
    load_encoder,
    measure_width,
)


class TextEmbedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turn texts into the vectors of a pretrained model, on the CPU.

    `X` is a list, an array, a Series or a one-column frame of strings; a missing text counts as
    an empty one. `fit` loads the model, downloading it if need be, and learns nothing from `X`.
    Every embedder of the same model in a process shares one session and one cache of 256 MB, so
    folds and searches embed a text once. A saved embedder holds the model's weights.

    Parameters
    ----------
    model : str, path or object, default=None
        A name on the Hugging Face Hub or a folder, with an ONNX file and ``tokenizer.json``; this
        needs the ``pretrained`` extra. None means "Xenova/all-MiniLM-L6-v2". It may also be any
        object whose ``encode`` turns a list of strings into vectors, such as a
        ``SentenceTransformer``, for which only `prefix` applies.
    quantized : bool, default=True
        Use the model's 8-bit file if it has one, which is faster and a quarter of the size.
    pooling : str, default=None
        How token vectors become one: "mean", "cls", "max", "lasttoken", "weightedmean" or
        "mean_sqrt_len_tokens". None follows the model's sentence-transformers files, or those of
        the model that it is a copy of. If nothing says, the model is refused.
    prefix : str, default=None
        Put before every text, as "query: " is for the E5 models. None means the model's default
        prompt, if it has one.
    max_length : int, default=None
        Tokens in a window. None follows the model: 256 for the default.
    max_windows : int, default=4
        A longer text is read in up to this many windows, and the rest is ignored. Their vectors
        are averaged, weighted by length. With 1, texts are cut as by sentence-transformers.
    n_jobs : int, default=-1
        Number of threads. It does not change the vectors.

    Attributes
    ----------
    n_features_out_ : int
        The length of a vector.

    Examples
    --------
    >>> texts = ["Bake sourdough bread", "An oven for a crusty loaf", "Join two SQL tables"]
    >>> vectors = TextEmbedder().fit_transform(texts)  # doctest: +SKIP
    >>> (vectors @ vectors[0]).round(1)  # doctest: +SKIP
    array([1. , 0.5, 0.1], dtype=float32)
    """

    encoder_: Encoder | None
    n_features_out_: int

    def __init__(
        self,
        model: Any = None,
        *,
        quantized: bool = True,
        pooling: str | None = None,
        prefix: str | None = None,
        max_length: int | None = None,
        max_windows: int = 4,
        n_jobs: int | None = -1,
    ) -> None:
        self.model = model
        self.quantized = quantized
        self.pooling = pooling
        self.prefix = prefix
        self.max_length = max_length
        self.max_windows = max_windows
        self.n_jobs = n_jobs

    def fit(self, X: Features | None = None, y: Any = None) -> Self:
        """Load the model. `X` is only checked, and may be left out."""
        self._check_parameters()
        if X is not None:
            _as_texts(X)
        model = DEFAULT_MODEL if self.model is None else self.model
        if isinstance(model, str | os.PathLike):
            encoder = load_encoder(
                model,
                quantized=self.quantized,
                pooling=self.pooling,
                prefix=self.prefix,
                max_length=self.max_length and int(self.max_length),
                max_windows=int(self.max_windows),
            )
            self.encoder_, self.n_features_out_ = encoder, encoder.width
        else:
            self._check_foreign_model()
            self.encoder_, self.n_features_out_ = None, measure_width(model)
        return self

    def transform(self, X: Features) -> np.ndarray:
        """Return float32 rows of unit length, of shape (n_rows, `n_features_out_`)."""
        check_is_fitted(self)
        texts = _as_texts(X)
        if self.encoder_ is None:
            return embed_with(self.model, texts, self.n_features_out_, self.prefix or "")
        return self.encoder_.embed(texts, self.n_jobs)

    def _check_parameters(self) -> None:
        check_option("quantized", self.quantized, [True, False])
        check_option("pooling", self.pooling, [None, *POOLINGS])
        if not isinstance(self.prefix, str | None):
            raise ValueError(f"prefix must be a string or None, not {self.prefix!r}.")
        if self.max_length is not None:
            check_integer("max_length", self.max_length)
        check_integer("max_windows", self.max_windows)

    def _check_foreign_model(self) -> None:
        if not callable(getattr(self.model, "encode", None)):
            raise TypeError(
                "model must be a name on the Hugging Face Hub, a folder, or an object with an "
                f"encode method, not {self.model!r}."
            )
        if self.pooling is not None or self.max_length is not None:
            raise ValueError(
                f"pooling and max_length cannot reach into a {type(self.model).__name__}. "
                "Set them on that object."
            )

    @property
    def _n_features_out(self) -> int:
        return self.n_features_out_

    def __sklearn_clone__(self) -> Self:
        return clone_sharing(self, "model", BaseEstimator.__sklearn_clone__)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags


def make_embedder(pretrained: Any, n_jobs: int | None = -1) -> TextEmbedder | None:
    """The unfitted embedder that an estimator's `pretrained` parameter asks for, if any."""
    if pretrained is None or pretrained is False:
        return None
    if isinstance(pretrained, TextEmbedder):
        return clone(pretrained)
    return TextEmbedder(None if pretrained is True else pretrained, n_jobs=n_jobs)


def clone_sharing(estimator: Any, parameter: str, plain_clone: Callable[[Any], Any]) -> Any:
    """Clone an estimator, but share an object with `encode` that it holds as `parameter`.

    No fit changes that object, and its copies would fill a GPU and start with empty caches.
    """
    model = getattr(estimator, parameter)
    if not hasattr(model, "encode"):
        return plain_clone(estimator)
    without_model = object.__new__(type(estimator))
    vars(without_model).update(vars(estimator) | {parameter: None})
    return plain_clone(without_model).set_params(**{parameter: model})


def column_vectors(embedder: TextEmbedder, columns: list[Any]) -> np.ndarray:
    """The vectors of several columns of texts, side by side, in rows of unit length."""
    vectors = np.hstack([np.asarray(embedder.transform(texts)) for texts in columns])
    vectors /= len(columns) ** 0.5
    return vectors


def _as_texts(X: Features) -> list[str]:
    X = as_rows(X)
    cells: Any = X if sparse.issparse(X) else np.asarray(X, dtype=object)
    if sparse.issparse(cells) or cells.shape[1:] not in [(), (1,)]:
        raise ValueError(
            f"X must be one column of text, but it has shape {cells.shape}. Join text columns "
            "into one, or use FeatureEncoder(pretrained=...) for a table."
        )
    cells = cells.ravel()
    texts = np.where(pd.isna(cells), "", cells).tolist()
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(
                f"X must hold strings, but row {row} holds the {type(text).__name__} "
                f"{shown(text)}. If that is its text, convert the column with astype(str)."
            )
    return texts
