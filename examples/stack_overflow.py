"""Tag Stack Overflow questions. The argument is a CSV file with the columns title and tags.

A bag of 400 words and layers of 50 and 25 units make 21,455 parameters for five tags.
"""

import sys

import pandas as pd

from skmlx import NeuralTextClassifier, predict_labels
from skmlx.metrics import evaluate
from skmlx.model_selection import train_test_split
from skmlx.preprocessing import encode_labels

path = sys.argv[1] if len(sys.argv) > 1 else "../shared/data/stackoverflow/so_titles.csv.gz"
questions = pd.read_csv(path, keep_default_na=False)
Y = encode_labels(questions["tags"], sep=",")
Y = Y[Y.sum().nlargest(5).index]
X_train, X_test, Y_train, Y_test = train_test_split(
    questions["title"], Y, test_size=0.2, stratify=Y, random_state=0
)

model = NeuralTextClassifier((50, 25), max_tokens=400, dropout=0.1, random_state=0)
model.fit(X_train, Y_train)
print(f"{model.model_.count_params():,} parameters")
print(f"micro-F1 {evaluate(Y_test, model.predict(X_test))['f1_micro']:.3f}")

titles = ["Sort a list in C#", "Show a PHP array with jQuery and JavaScript", "What is a monad?"]
for title, tags in zip(titles, predict_labels(model, titles, threshold=0.7), strict=True):
    print(title, {tag: round(probability, 2) for tag, probability in tags.items()})
