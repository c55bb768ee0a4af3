"""Tell poisonous mushrooms from edible ones. The argument is a CSV file of the UCI data."""

import sys

import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skmlx import NeuralClassifier

path = sys.argv[1] if len(sys.argv) > 1 else "../shared/data/mushroom/mushrooms.csv"
mushrooms = pd.read_csv(path)
y = mushrooms.pop("class")
X = pd.get_dummies(mushrooms)
split = len(X) * 4 // 5

# Standardising gives rare categories a strong voice, which suits data with so little noise.
network = NeuralClassifier((32, 8), dropout=0, scale_features=False, random_state=0)
model = make_pipeline(StandardScaler(), network).fit(X[:split], y[:split])
print(f"{X.shape[1]} columns, {network.model_.count_params():,} parameters")
print(f"accuracy on the last 20%: {model.score(X[split:], y[split:]):.4f}")
