"""A Keras network on raw text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import Tags

from skmlx._data.features import Features, Matrix, is_sparse
from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import Seed, check_integer, check_option
from skmlx.neural._architecture import Architecture
from skmlx.neural._base import NeuralBase
from skmlx.neural._tokens import as_bags, as_sequences, learn_vocabulary
from skmlx.preprocessing import (
    Scaling,
    TextEmbedder,
    Tokenizer,
    clone_sharing,
    default_tokenizer,
    make_embedder,
)

_LONGEST_AUTOMATIC = 256
# In a sequence 0 pads, 1 stands for every unknown token, and the vocabulary follows.
_FIRST_TOKEN = 2
# A network has no character n-grams with which to find "node" in "node.js", so that is cut in two.
_BEFORE_DOT = r"[a-z]+(?=\.[a-z])"


class NeuralTextClassifier(NeuralBase):
    """A Keras network that reads strings: a list, an array, a Series or a one-column frame.

    It is trained as `NeuralClassifier` is, and the parameters and attributes not listed here
    are the same. The vocabulary is part of the fitted model.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(256,)
        Units of each dense or GRU layer, or filters of each convolution.
    encoder : {"bag", "cnn", "gru"}, default="bag"
        "bag" gives dense layers a multi-hot row of tokens. The others embed a sequence of tokens,
        run their layers along it, and keep each unit's largest output.
    pretrained : bool, str, path or object, default=False
        True, or a model as :class:`~skmlx.preprocessing.TextEmbedder` takes it, puts that model's
        vector of each text beside the "bag" of its tokens. The model itself is not trained.
    max_tokens : int or None, default=20000
        Size of the vocabulary, which takes the tokens that occur in most rows.
    tokenizer : callable, default=None
        An importable function from a string to a list of tokens. By default HTML markup is
        dropped, case is folded, and words (``c++`` and ``c#`` too) and symbols are tokens, as is
        each character of Chinese, Japanese, Thai and other scripts without spaces.
    sequence_length : int or "auto", default="auto"
        "cnn" and "gru" read this many tokens from the start; "auto" covers 95% of the training
        texts, up to 256.
    embedding_dim : int, default=128
        Size of a token's embedding, for "cnn" and "gru".
    kernel_size : int, default=3
        Tokens that a convolution spans.
    activation : str or callable, default="relu"
        Keras activation of the dense or convolution layers.
    dropout : float, default=0.5
        Share of each hidden layer's outputs that a training step drops.

    Attributes
    ----------
    vocabulary_ : dict
        The number of each token, commonest first.
    embedder_ : TextEmbedder or None
        The `pretrained` model.

    Examples
    --------
    >>> titles = ["Sort a vector in C++", "Join in SQL", "Run SQL from C++", "Hello"]
    >>> tags = [["c++"], ["sql"], ["c++", "sql"], []]
    >>> NeuralTextClassifier(random_state=0).fit(titles, tags).predict(["An SQL join"])
    array([[0, 1]])
    """

    tokenizer_: Tokenizer
    vocabulary_: dict[str, int]
    embedder_: TextEmbedder | None = None

    takes_raw_features = True

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int = (256,),
        *,
        encoder: str = "bag",
        pretrained: Any = False,
        max_tokens: int | None = 20_000,
        tokenizer: Callable[[str], Sequence[str]] | None = None,
        sequence_length: int | str = "auto",
        embedding_dim: int = 128,
        kernel_size: int = 3,
        activation: Any = "relu",
        dropout: float = 0.5,
        kernel_initializer: Any = "glorot_uniform",
        loss: Any = "cross_entropy",
        gamma: float | None = None,
        class_weight: Any = None,
        optimizer: Any = "auto",
        learning_rate: float | None = None,
        weight_decay: float = 0.0,
        batch_size: int | str = "auto",
        epochs: int | str = "auto",
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        patience: int | str = "auto",
        tol: float = 1e-3,
        metrics: Sequence[Any] | None = None,
        callbacks: Sequence[Any] | None = None,
        verbose: int = 0,
        random_state: Seed = None,
        sparse_output: bool = False,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.encoder = encoder
        self.pretrained = pretrained
        self.max_tokens = max_tokens
        self.tokenizer = tokenizer
        self.sequence_length = sequence_length
        self.embedding_dim = embedding_dim
        self.kernel_size = kernel_size
        self.activation = activation
        self.dropout = dropout
        self.kernel_initializer = kernel_initializer
        self.loss = loss
        self.gamma = gamma
        self.class_weight = class_weight
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.epochs = epochs
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.tol = tol
        self.metrics = metrics
        self.callbacks = callbacks
        self.verbose = verbose
        self.random_state = random_state
        self.sparse_output = sparse_output

    def encode(self, X: Features) -> Matrix:
        """Return texts as `model_` takes them.

        That is a CSR matrix of shape (n_rows, n_tokens) for "bag"; with `pretrained`, its rows
        have unit length and are followed by the model's vectors. For the others it is an array
        of shape (n_rows, sequence_length), in which 0 pads, 1 is an unknown token, and a known
        one is 2 more than in `vocabulary_`.
        """
        return self._encode(self._check_prediction_data(X), self.network_.architecture)

    def check_state(self) -> None:
        """Raise a `ValueError` unless the vocabulary fits the network, as after any fit."""
        design, size = self.network_.architecture, len(self.vocabulary_)
        if design.kind == "dense":
            fits = design.input_shape == (self._n_dense_inputs(),)
        else:
            fits = design.n_tokens > size
        if not fits or sorted(self.vocabulary_.values()) != list(range(size)):
            raise ValueError("vocabulary_ does not number the inputs of the network.")

    def _check_features(self, X: Features) -> Features:
        texts = X if is_sparse(X) else np.asarray(X, dtype=object)
        if is_sparse(texts) or texts.shape[1:] not in [(), (1,)]:
            raise ValueError(
                f"X must be one column of text, but it has shape {texts.shape}. Join text columns "
                "into one, or use NeuralClassifier for numbers."
            )
        texts = texts.ravel()
        for row, text in enumerate(texts):
            if not isinstance(text, str):
                raise ValueError(
                    f"X must hold strings, but row {row} is {text!r}. "
                    "Write a missing text as '', for example with fillna('')."
                )
        return texts

    def _needs_keras(self) -> bool:
        return self.encoder != "bag" or super()._needs_keras()

    def _design(self, data: TrainingSet[Any]) -> Architecture:
        X = data.counted().X
        check_option("encoder", self.encoder, ["bag", "cnn", "gru"])
        if self.max_tokens is not None:
            check_integer("max_tokens", self.max_tokens)
        embedder = make_embedder(self.pretrained)
        if embedder is not None and self.encoder != "bag":
            raise ValueError(
                f"pretrained gives one vector for each text, but encoder={self.encoder!r} reads a "
                "sequence of tokens. Use encoder='bag'."
            )
        self.embedder_ = None if embedder is None else embedder.fit()
        shared = default_tokenizer()
        self.tokenizer_ = replace(shared, pattern=f"{_BEFORE_DOT}|{shared.pattern}")
        self.vocabulary_ = learn_vocabulary(self._tokens(X), self.max_tokens)
        if not self.vocabulary_:
            raise ValueError("No text in X has a token, so there is nothing to learn from.")
        if self.encoder == "bag":
            return self._architecture("dense", (self._n_dense_inputs(),))
        length: Any = self.sequence_length
        if length == "auto":
            usual = np.quantile(list(map(len, self._tokens(X))), 0.95, method="higher")
            length = int(np.clip(usual, 1, _LONGEST_AUTOMATIC))
        check_integer("sequence_length, unless it is 'auto',", length)
        check_integer("embedding_dim", self.embedding_dim)
        check_integer("kernel_size", self.kernel_size)
        return self._architecture(
            self.encoder,
            (int(length),),
            n_tokens=_FIRST_TOKEN + len(self.vocabulary_),
            embedding_dim=int(self.embedding_dim),
            kernel_size=int(self.kernel_size),
        )

    def _n_dense_inputs(self) -> int:
        n_numbers = 0 if self.embedder_ is None else self.embedder_.n_features_out_
        return len(self.vocabulary_) + n_numbers

    def _encode(self, X: Any, architecture: Architecture) -> Matrix:
        if architecture.kind != "dense":
            return as_sequences(self._tokens(X), len(X), self.vocabulary_, architecture)
        bags = as_bags(self._tokens(X), self.vocabulary_)
        if self.embedder_ is None:
            return bags
        # With equal lengths, the two did better on held-out training rows than either alone.
        vectors = sparse.csr_array(np.asarray(self.embedder_.transform(X)))
        inputs = sparse.hstack([normalize(bags), vectors], format="csr")
        if inputs.shape[1:] != architecture.input_shape:
            raise ValueError("The pretrained model's vectors do not fit the network. Fit it again.")
        return inputs

    def _learn_scaling(self, data: TrainingSet[Matrix]) -> Scaling | None:
        return Scaling.to_unit_rows(data.X) if self.encoder == "bag" else None

    def _tokens(self, texts: np.ndarray) -> Iterator[Sequence[str]]:
        for text in texts:
            tokens = (self.tokenizer or self.tokenizer_.tokenize)(text)
            if isinstance(tokens, str):
                raise TypeError(f"tokenizer must return a list of tokens, not the text {tokens!r}.")
            yield list(tokens)

    def __sklearn_clone__(self) -> Self:
        return clone_sharing(self, "pretrained", NeuralBase.__sklearn_clone__)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = tags.input_tags.sparse = False
        return tags
