"""Tell poisonous mushrooms from edible ones. The argument is a CSV file of the UCI data.

Two classes share one sigmoid unit. Layers of 32 and 8 units on 117 one-hot columns make 4,049
parameters.
"""

import sys

import pandas as pd

from skmlx import NeuralClassifier

path = sys.argv[1] if len(sys.argv) > 1 else "../shared/data/mushroom/mushrooms.csv"
mushrooms = pd.read_csv(path)
y = mushrooms.pop("class")
X = pd.get_dummies(mushrooms)
split = len(X) * 4 // 5

model = NeuralClassifier((32, 8), dropout=0, random_state=0).fit(X[:split], y[:split])
print(f"{X.shape[1]} columns, {model.model_.count_params():,} parameters")
print(f"accuracy on the last 20%: {model.score(X[split:], y[split:]):.4f}")
