"""Softmax regression on seven classes of animals. The argument is a CSV file of the UCI data.

A network with no hidden layer is softmax regression. Pass the classes as a vector: a one-hot matrix
would be read as independent labels, of which a row may get none or several.
"""

import sys

import pandas as pd

from skmlx import LinearClassifier, NeuralClassifier, plot
from skmlx.model_selection import train_test_split

path = sys.argv[1] if len(sys.argv) > 1 else "../shared/data/zoo/data-04-zoo.csv"
animals = pd.read_csv(path, comment="#", header=None).to_numpy()
X, y = animals[:, :-1], animals[:, -1]
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)

# No hidden layer, and plain gradient descent on all rows at once.
network = NeuralClassifier(
    (), optimizer="sgd", learning_rate=0.1, batch_size=len(X_train), epochs=1000, random_state=0
)
for model in network, LinearClassifier():
    model.fit(X_train, y_train)
    print(f"{type(model).__name__}: accuracy {model.score(X_test, y_test):.3f}")

plot.training_history(network).figure.savefig("zoo_cost.png")
