"""A Keras network on numeric features."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from skmlx._data.features import Features, Matrix, check_numeric
from skmlx._data.training import TrainingSet
from skmlx._runtime.checks import Seed
from skmlx.neural._architecture import Architecture
from skmlx.neural._base import NeuralBase
from skmlx.preprocessing import Scaling


class NeuralClassifier(NeuralBase):
    """A Keras network whose output layer, loss and training suit the target.

    Labels get one sigmoid unit each, two classes share one, and more classes get a softmax.
    ``fit`` also takes ``validation_data=(X, Y)``, which replaces the validation split.

    Relu layers of moderate size with the default initializer and loss, Adam or "auto", and no
    metrics or callbacks are trained in NumPy. Any other network needs the ``neural`` extra.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(512,)
        Units in each hidden layer. With ``()`` the model is logistic or softmax regression.
    activation : str or callable, default="relu"
        Keras activation of the hidden layers.
    dropout : float, default=0.5
        Share of each hidden layer's outputs that a training step drops.
    network : callable, default=None
        An importable function that applies layers to the Keras input tensor and returns a hidden
        representation. It replaces the three parameters above. `X` may then have any number of
        dimensions, and reaches it unscaled. Each fit copies the layers that existed before.
    scale_features : bool, default=True
        Standardise the columns that are mostly non-zero, and divide the others by their largest
        magnitude, after clipping wild cells. This is part of the model; sparse `X` stays sparse.
    kernel_initializer : str or keras.Initializer, default="glorot_uniform"
        For the kernels of all layers but those of `network`. The output bias starts at the prior.
    loss : {"cross_entropy", "focal", "asymmetric"} or callable, default="cross_entropy"
        "focal" and "asymmetric" play down easy cells, and do not give calibrated probabilities.
        A ``keras.Loss`` or an importable function is called as ``loss(y_true, y_pred)``, with
        probabilities of shape (n_rows, n_labels), or logits if it has ``from_logits=True``. It
        returns a loss for each cell, each row or the batch, which is then weighted. Weights and
        unannotated cells that it is too coarse to honour are refused.
    gamma : float, default=None
        The focusing exponent: by default 2 for "focal" and 4 for "asymmetric".
    class_weight : "balanced", dict or list of dict, default=None
        "balanced" works per label. A dict is keyed by class, or by 0 and 1 for all labels; a
        list has one such dict for each label.
    optimizer : str or keras.Optimizer, default="auto"
        "auto" is Adam, with row-wise Adagrad for the first layer if `X` is mostly zeros and there
        is no weight decay. "sgd" is plain gradient descent. An instance is copied, never changed.
    learning_rate : float, default=None
        By default 0.002 for "auto" and "adam", and otherwise the optimizer's own. Without
        hidden layers, "auto" takes 0.02 on dense features.
    weight_decay : float, default=0.0
        Each step shrinks the weights, but not the biases, by this times the learning rate.
    batch_size : int or "auto", default="auto"
        Rows in a step; "auto" takes 32 to 256, by the size of the data.
    epochs : int or "auto", default="auto"
        Most passes over the data; "auto" is 100, or more if that is under 400 steps. With too
        few rows to validate on, the default network stops after 120 steps or more, once its loss
        is a tenth of the first epoch's.
    early_stopping : bool or "auto", default="auto"
        Stop when the validation loss no longer falls, and restore the best weights. "auto" does
        so given ``validation_data`` or at least 200 rows. If it split the rows itself, and `epochs`
        and `optimizer` are "auto" too, it then trains a little longer on all of them.
    validation_fraction : float, default=0.1
        Share of the rows in the stratified validation split, which keeps ``groups`` whole.
    patience : int or "auto", default="auto"
        Epochs without progress before stopping; "auto" is 3, or more if that is under 200 steps.
        With one hidden layer and unweighted cross-entropy, "auto" also stops after three epochs
        in which the validation loss exceeds its least value by 5% of its first; on 4,096 or more
        sparse features, at the default rate and optimizer, after two in which it does so at all.
    tol : float, default=1e-3
        Progress is a fall in validation loss by this share of its first value.
    metrics : list of str or keras.Metric, default=None
        Further figures for `history_`. "accuracy" is per cell for labels, per row for classes.
    callbacks : list of keras.callbacks.Callback, default=None
        Each fit calls its own copies, `callbacks_`, as ``Model.fit`` would. They are not stored.
    verbose : int, default=0
        Show a progress bar.
    random_state : int, Generator or RandomState, default=None
        Seeds the weights, dropout, the split and the order of rows.
    sparse_output : bool, default=False
        Whether `predict` returns a CSR matrix.

    Attributes
    ----------
    history_ : dict of list
        "loss" and each metric by epoch; after validation, also the same prefixed with ``val_``.
        It is NaN for an epoch that lacks the figure.
    n_iter_ : int
        Epochs run.
    best_epoch_ : int
        Index in `history_` of the epoch whose weights were restored.

    Notes
    -----
    `history_` and the callbacks do not see the last stage of training on all rows. Metrics ignore
    weights, and if ``Y`` has NaN they see the annotated cells as one column. Under `partial_fit`,
    "balanced" balances each call's rows. A loss that diverges raises a ``ValueError``.

    Callbacks are copied shallowly, so they still write to a list or file that they were given. One
    with a hook on batches slows a small network. An optimizer keeps its gradient accumulation, loss
    scaling and ``exclude_from_weight_decay(var_names=...)``; a ``var_list`` is refused, because the
    variables do not exist before the fit.

    The built-in layers compute in float32, and those of `network` follow Keras's dtype policy at
    the time of the fit. `network` is called twice, to tell the layers that it makes from those that
    existed. Fits with the same layers and settings share one traced graph; TensorFlow keeps about 1
    MB of each further graph until the process ends.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> Y = np.column_stack([X[:, 0] > 0, X[:, 1] * X[:, 2] > 0]).astype(int)
    >>> NeuralClassifier(random_state=0).fit(X, Y).predict([[1, 1, -1, 0], [-1, 1, 1, 0]])
    array([[1, 0],
           [0, 1]])
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int = (512,),
        *,
        activation: Any = "relu",
        dropout: float = 0.5,
        network: Callable[[Any], Any] | None = None,
        scale_features: bool = True,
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
        self.activation = activation
        self.dropout = dropout
        self.network = network
        self.scale_features = scale_features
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

    def _check_features(self, X: Features) -> Features:
        if isinstance(X, np.ndarray) and X.dtype.kind in "biu" and X.size > 0 and X.ndim > 1:
            X = np.asarray(X)  # as floats, pixels would take eight times the memory
        else:
            X = check_numeric(X, allow_nd=True)
        if X.ndim > 2 and self.network is None:
            raise ValueError(
                f"X has shape {X.shape}, but dense layers take one vector per row. Pass network= "
                "for images or sequences, or flatten them with X.reshape(len(X), -1)."
            )
        fitted = getattr(self, "network_", None)
        if fitted and X.shape[1:] != fitted.architecture.input_shape:
            raise ValueError(
                f"The rows of X have shape {X.shape[1:]}, but the network was built for "
                f"{fitted.architecture.input_shape}."
            )
        return X

    def _needs_keras(self) -> bool:
        return self.network is not None or super()._needs_keras()

    def _design(self, data: TrainingSet[Matrix]) -> Architecture:
        shape = data.X.shape[1:]
        if self.network is None:
            return self._architecture("dense", shape)
        if not callable(self.network) or hasattr(self.network, "weights"):
            raise TypeError(
                f"network must be a function that applies layers, not {self.network!r}. Write "
                "def network(inputs): return keras.layers.Dense(64, 'relu')(inputs)."
            )
        from skmlx.neural._backend import keras

        policy = keras.config.dtype_policy().name
        return self._architecture("custom", shape, network=self.network, dtype_policy=policy)

    def _learn_scaling(self, data: TrainingSet[Matrix]) -> Scaling | None:
        # A user's network may take token numbers or pixels, which must not be touched.
        if self.network is not None or not self.scale_features:
            return None
        return Scaling.learn(data.counted().X)
