"""Tag news with two GRU layers. The argument is a CSV file of Reuters-21578.

The network learns the 20 commonest tags from 88 tokens of each story, which takes minutes on a CPU.
Most cells are 0, so per-cell accuracy is high even for a model that predicts nothing. Read
micro-F1 beside it.
"""

import sys

import pandas as pd
from matplotlib import pyplot

from skmlx import NeuralTextClassifier, plot, predict_labels
from skmlx.metrics import evaluate
from skmlx.model_selection import train_test_split
from skmlx.preprocessing import encode_labels

path = sys.argv[1] if len(sys.argv) > 1 else "../shared/data/reuters21578/reuters21578.csv.gz"
news = pd.read_csv(path, keep_default_na=False)
columns = ["topics", "places", "orgs", "people", "exchanges"]
Y = pd.concat([encode_labels(news[column]) for column in columns], axis=1)
Y = Y[Y.sum().nlargest(20).index]
X_train, X_test, Y_train, Y_test = train_test_split(
    news["title"] + " " + news["body"], Y, test_size=0.1, random_state=0
)

model = NeuralTextClassifier(
    (256, 256),
    encoder="gru",
    sequence_length=88,
    embedding_dim=256,
    dropout=0.2,
    batch_size=64,
    epochs=3,
    metrics=["accuracy"],
    verbose=1,
    random_state=0,
)
model.fit(X_train, Y_train)

probabilities = model.predict_proba(X_test)
for name, cut in {"above 0.5": 0.5, "above 0.2": 0.2, "no tags": 1}.items():
    scores = evaluate(Y_test, probabilities > cut)
    print(f"{name}: accuracy {1 - scores['hamming_loss']:.4f}, micro-F1 {scores['f1_micro']:.3f}")
for text, tags in zip(X_test[:3], predict_labels(model, X_test[:3], threshold=0.2), strict=True):
    print(text[:50], {tag: round(probability, 2) for tag, probability in tags.items()})

figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
plot.training_history(model, left)
plot.training_history(model, right, metric="accuracy")
figure.savefig("reuters_history.png")
