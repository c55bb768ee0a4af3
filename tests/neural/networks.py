"""Small models, and functions that a stored model can import."""

from skmlx import NeuralClassifier


def small(**parameters):
    defaults = {"hidden_layer_sizes": (8,), "dropout": 0, "epochs": 5, "random_state": 0}
    return NeuralClassifier(**defaults | parameters)


def convolution(inputs):
    from keras import layers

    hidden = layers.Conv2D(4, 3, activation="relu", kernel_regularizer="l2")(inputs)
    hidden = layers.BatchNormalization(momentum=0.5)(hidden)
    return layers.Dropout(0.1)(layers.Lambda(lambda values: values * 2)(hidden))


def one_layer(inputs):
    from keras import layers

    return layers.Dense(8, "relu")(inputs)


def pooling(images):
    from keras import layers

    return layers.GlobalAveragePooling2D()(images)


def cross_entropy_cells(y_true, y_pred):
    from keras import ops

    return -y_true * ops.log(y_pred) - (1 - y_true) * ops.log(1 - y_pred)
