"""How the files in ``stored/format1`` were made, with the code of commit eda6582.

Those files stand for what users have on their disks, so none is ever written again. To add one,
extend this script and run it on that commit's package, from the root of the repository::

    mkdir released && git archive eda6582 skmlx | tar -x -C released
    PYTHONPATH=released:. python -P -m tests.persistence.store_format1

The files whose names end in ``sklearn1.10`` come from a second run, under that version of
scikit-learn.
"""

import json
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import sklearn
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import skmlx
from skmlx import model_selection
from skmlx.benchmark import compare
from skmlx.metrics import get_scorer, hamming_loss
from skmlx.persistence import read_metadata
from skmlx.preprocessing import FeatureEncoder, chi2
from tests.persistence import samples
from tests.persistence.samples import sample, store, store_trained

FOLDER = Path(__file__).parent / "stored" / "format1"
NETWORK = {"hidden_layer_sizes": (4,), "epochs": 5, "learning_rate": 0.05, "random_state": 0}


def add(name, model, features="dense", target="matrix", fit="fit", **options):
    path = FOLDER / f"{name}.skmlx"
    if not path.exists():
        X, y, _ = sample(features, target)
        store(getattr(model, fit)(X, y), path, features, target, **options)


def every_estimator():
    cases = [("sparse", "constant"), ("float32", "two classes"), ("numbers frame", "classes")]
    for name, cls in skmlx.all_estimators():
        for features, target in cases:
            model = cls()
            small = NETWORK | {"effort": "fast", "n_estimators": 2}
            model.set_params(**{key: small[key] for key in small if key in model.get_params()})
            features = "texts" if name == "NeuralTextClassifier" else features
            add(f"{name}-{target.replace(' ', '-')}", model, features, target)


def settings():
    hinge = skmlx.LinearClassifier(loss="squared_hinge", class_weight="balanced", random_state=0)
    folds = model_selection.MultilabelStratifiedKFold(2)
    seed = {"random_state": 0}
    models = {
        "linear-hinge": hinge,
        "relevance-hinge": skmlx.BinaryRelevance(hinge, sparse_output=True),
        "chain-beam": skmlx.ClassifierChain(order=[2, 0, 3, 1], inference="beam", beam_width=2),
        "chain-exact": skmlx.ClassifierChain(order="random", inference="exact", cv=2, **seed),
        "chain-hinge": skmlx.ClassifierChain(hinge),
        "chains": skmlx.ChainEnsemble(n_estimators=3, max_samples=0.8, **seed),
        "codes": skmlx.OutputCodeClassifier(**seed),
        "codes-hinge": skmlx.OutputCodeClassifier(hinge, **seed),
        "powerset": skmlx.LabelPowerset(max_sets=6),
        "embedding": skmlx.LabelEmbeddingClassifier(n_components=2, method="cplst", **seed),
        "tree": skmlx.LabelTreeClassifier(2, n_children=2, loss="log", **seed),
        "mlknn-cosine": skmlx.MLkNN(5, metric="cosine"),
        "brknn-manhattan": skmlx.BRkNN(5, weights="distance", metric="manhattan"),
        "rakel": skmlx.RAkEL(labelset_size=2, overlap=False, **seed),
        "partition": skmlx.LabelPartitionClassifier(groups=[[0, 2], [1, 3]]),
        "stacking": skmlx.StackingClassifier(passthrough=True, cv=folds, **seed),
        "stacking-hinge": skmlx.StackingClassifier(hinge, cv=2, **seed),
        "voting-hard": skmlx.VotingClassifier(voting="hard", **seed),
        "threshold": skmlx.ThresholdClassifier(threshold=0.7, min_labels=1, max_labels=2),
        "threshold-margins": skmlx.ThresholdClassifier(hinge, threshold=np.arange(4) / 9),
        "tuned-macro": skmlx.TunedThresholdClassifier(scoring="f1_macro", **seed),
        "tuned-cardinality": skmlx.TunedThresholdClassifier(strategy="cardinality", **seed),
        "tuned-precision": skmlx.TunedThresholdClassifier(min_precision=0.7, **seed),
        "isotonic": skmlx.CalibratedClassifier(method="isotonic", **seed),
        "isotonic-hinge": skmlx.CalibratedClassifier(hinge, method="isotonic", min_count=25),
        "sigmoid-hinge": skmlx.CalibratedClassifier(hinge, **seed),
        "decoding": skmlx.SetDecodingClassifier(scoring="jaccard_samples"),
        "decoding-joint": skmlx.SetDecodingClassifier(skmlx.LabelPowerset()),
        "decoding-chain": skmlx.SetDecodingClassifier(skmlx.ClassifierChain()),
    }
    for name, model in models.items():
        add(name, model, target="tags")
    isotonic = skmlx.CalibratedClassifier(method="isotonic", **seed)
    add("isotonic-constant", isotonic, target="constant")
    add("isotonic-classes", isotonic, target="classes")
    add("one-label", skmlx.TunedThresholdClassifier(**seed), target="one label")
    add("one-set", skmlx.LabelPowerset(max_sets=1))
    add("chain-unannotated", skmlx.ClassifierChain(), target="unannotated")
    own_metric = skmlx.BRkNN(3, metric=samples.largest_gap)
    add("brknn-function", own_metric, trusted=[f"{samples.__name__}.largest_gap"])
    with config_context(enable_metadata_routing=True):
        requesting = skmlx.LinearClassifier().set_fit_request(sample_weight="importance")
        model = skmlx.BinaryRelevance(requesting).set_score_request(sample_weight=False)
    add("requests", model)


def encoders():
    for features in "texts", "long texts", "table", "mixed", "sparse frame", "gaps", "sparse":
        model = make_pipeline(FeatureEncoder(), skmlx.LinearClassifier())
        add(f"encoder-{features.replace(' ', '-')}", model, features, "tags")
    words = FeatureEncoder(char_ngrams=False, text=["plan"])
    add("encoder-words", make_pipeline(words, skmlx.MLkNN()), "mixed", "tags")
    named = FeatureEncoder().set_output(transform="pandas")
    add("encoder-set-output", make_pipeline(named, skmlx.ClassifierChain()), "table", "tags")
    inside = skmlx.BinaryRelevance(make_pipeline(FeatureEncoder(), skmlx.LinearClassifier()))
    add("encoder-inside", inside, "table", "constant")


def equal_weights(trials, *_):
    """Keep every candidate in Auto's blend, so that each kind of part is in a file."""
    return np.full(len(trials), 1 / len(trials))


def automatic():
    cases = [
        ("f1_micro", "texts", "tags"),
        ("f1_macro", "mixed", "constant"),
        ("f1_samples", "long texts", "tags"),
        ("subset_accuracy", "wide", "matrix"),
        ("precision_at_2", "wide", "matrix"),
        ("hamming_loss", "table", "unannotated"),
    ]
    for scoring, features, target in cases:
        model = skmlx.AutoClassifier(scoring, n_jobs=1, random_state=0)
        add(f"auto-{scoring}", model, features, target, foreign=True)

    with patch("skmlx.auto._classifier.blend_weights", equal_weights):
        for features in "dense", "wide":
            model = skmlx.AutoClassifier(n_jobs=1, random_state=0)
            add(f"auto-all-{features}", model, features, "tags", foreign=True)


def trees():
    """scikit-learn's trees under the installed version, since 1.10 stores them another way."""
    from skmlx.auto._portfolio import EFFORTS

    version = "sklearn" + ".".join(sklearn.__version__.split(".")[:2])
    small = {"normal": EFFORTS["normal"]._replace(n_trees=2, n_landmarks=8)}
    with patch("skmlx.auto._classifier.blend_weights", equal_weights), patch.dict(EFFORTS, small):
        auto = skmlx.AutoClassifier(n_jobs=1, random_state=0)
        add(f"auto-{version}", auto, "wide", "classes", foreign=True)
        best = auto.fit(*sample("table", "tags")[:2]).best_estimator_
    store(best, FOLDER / f"best-{version}.skmlx", "table", "tags", foreign=True)
    forest = ExtraTreesClassifier(2, max_depth=3, random_state=0)
    add(f"foreign-trees-{version}", skmlx.BinaryRelevance(forest), foreign=True)


def networks():
    add("network-partial", skmlx.NeuralClassifier(**NETWORK), fit="partial_fit")
    add("network-unscaled", skmlx.NeuralClassifier(scale_features=False, **NETWORK))
    add("network-gelu", skmlx.NeuralClassifier(activation="gelu", **NETWORK))
    custom = skmlx.NeuralClassifier(network=samples.smooth_network, **NETWORK)
    add("network-custom", custom, trusted=[f"{samples.__name__}.smooth_network"])
    for encoder in "cnn", "gru":
        model = skmlx.NeuralTextClassifier(encoder=encoder, embedding_dim=4, **NETWORK)
        add(f"network-{encoder}", model, "texts", "tags")
    model = skmlx.NeuralTextClassifier(tokenizer=samples.split_at_spaces, **NETWORK)
    trusted = [f"{samples.__name__}.split_at_spaces"]
    add("network-tokenizer", model, "texts", "tags", trusted=trusted)


def foreign_parts():
    logistic, forest = LogisticRegression(), RandomForestClassifier(2, max_depth=3, random_state=0)
    scaled = make_pipeline(StandardScaler(), skmlx.LinearClassifier())
    members = [("forest", forest), ("scaled", scaled)]
    models = {
        "relevance": skmlx.BinaryRelevance(logistic),
        "margins": skmlx.BinaryRelevance(LinearSVC()),
        "chain": skmlx.ClassifierChain(GaussianNB(), order=[4, 2, 0, 1, 3]),
        "chains": skmlx.ChainEnsemble(logistic, n_estimators=2, random_state=0),
        "codes": skmlx.OutputCodeClassifier(logistic, code_size=7, random_state=0),
        "powerset": skmlx.LabelPowerset(logistic),
        "rakel": skmlx.RAkEL(logistic, n_estimators=2, random_state=0),
        "embedding": skmlx.LabelEmbeddingClassifier(DecisionTreeRegressor(max_depth=2)),
        "voting": skmlx.VotingClassifier(members, weights=[1, 2]),
        "stacking": skmlx.StackingClassifier(members, final_estimator=forest, cv=2),
        "tuned": skmlx.TunedThresholdClassifier(forest, cv=2, random_state=0),
        "selection": make_pipeline(SelectKBest(chi2, k=9), skmlx.BinaryRelevance()),
    }
    for name, model in models.items():
        features = "sparse" if name == "selection" else "dense"
        add(f"foreign-{name}", model, features, "constant", foreign=True)
    add("foreign-classes", skmlx.CalibratedClassifier(logistic), target="classes", foreign=True)
    add("foreign-two-classes", skmlx.BinaryRelevance(logistic), target="two classes", foreign=True)
    online = skmlx.BinaryRelevance(SGDClassifier(loss="log_loss", random_state=0))
    add("foreign-partial", online, target="constant", fit="partial_fit", foreign=True)
    columns = make_column_transformer(
        (TfidfVectorizer(), "title"), (FeatureEncoder(), ["größe", "plan", "body"])
    )
    add("foreign-columns", make_pipeline(columns, skmlx.BRkNN()), "mixed", "tags", foreign=True)

    splitters = {
        "folds": model_selection.MultilabelStratifiedKFold(2),
        "repeated": model_selection.RepeatedMultilabelStratifiedKFold(n_splits=2, n_repeats=2),
        "shuffled": model_selection.MultilabelStratifiedShuffleSplit(2, random_state=0),
    }
    several = {"f1": get_scorer("f1_macro"), "loss": make_scorer(hamming_loss)}
    for name, cv in splitters.items():
        scoring = {"scoring": get_scorer("f1_micro")}
        if name == "shuffled":
            scoring = {"scoring": several, "refit": "f1"}
        grid = {"estimator": [skmlx.LinearClassifier(C=0.1), skmlx.LinearClassifier(C=1.0)]}
        search = GridSearchCV(skmlx.ClassifierChain(), grid, cv=cv, **scoring)
        add(f"search-{name}", search, foreign=True)

    fitted = skmlx.BinaryRelevance().fit(*sample("dense", "tags")[:2])
    add("frozen", skmlx.TunedThresholdClassifier(FrozenEstimator(fitted)), target="tags")


def first_files():
    """The files beside this folder hold only scores, so their sets and reprs are recorded here."""
    target, records = FOLDER / "first_files.json", {}
    if target.exists():
        return
    for path in sorted(FOLDER.parent.glob("*-1.skmlx")):
        model, rows = skmlx.load(path), read_metadata(path)["rows"]
        records[path.name] = {"sets": model.predict(rows).tolist(), "repr": repr(model)}
    target.write_text(json.dumps(records) + "\n")


def results():
    """A folder of benchmark results, and the tables that were read from it."""
    folder = FOLDER / "results"
    if folder.exists():
        return
    models = {"relevance": skmlx.BinaryRelevance(), "neighbours": skmlx.MLkNN()}
    found = compare(models, *sample("table", "tags")[:2], cv=2, out=folder)
    found.to_frame().to_json(folder / "expected_table.json", orient="records", double_precision=15)
    found.label_f1().to_json(folder / "expected_label_f1.json", double_precision=15)


if __name__ == "__main__":
    from skmlx.persistence._archive import FORMAT

    assert FORMAT == 1, "run this with the package of commit eda6582"
    warnings.simplefilter("ignore")
    FOLDER.mkdir(exist_ok=True)
    settings()
    encoders()
    foreign_parts()
    automatic()
    trees()
    every_estimator()
    networks()
    first_files()
    store_trained(FOLDER / "trained")
    results()
