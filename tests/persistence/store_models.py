"""Store a small fitted model of every estimator and a benchmark, which later releases must open.

Run ``python -m tests.persistence.store_models`` before a release, to add the files that are
missing. The files of a published release are never written again.
"""

from pathlib import Path

from sklearn.pipeline import make_pipeline

import skmlx
from skmlx.benchmark import compare
from skmlx.persistence._archive import FORMAT
from skmlx.preprocessing import FeatureEncoder, KernelMap, TableEncoder
from skmlx.structure import DiscriminantMap
from tests.estimators import default, takes_text
from tests.persistence.samples import sample, store

FOLDER = Path(__file__).parent / "stored"

_SMALL = {
    "effort": "fast",
    "embedding_dim": 4,
    "epochs": 3,
    "hidden_layer_sizes": (4,),
    "n_estimators": 2,
}


def small(cls):
    model = default(cls)
    if cls is skmlx.BoostedTreesClassifier:
        model.set_params(max_iter=3)
    return model.set_params(**{name: _SMALL[name] for name in _SMALL if name in model.get_params()})


def examples():
    """Yield a name, a model, and the kinds of features and target to fit it on."""
    for name, cls in skmlx.all_estimators():
        model = small(cls)
        yield name, model, "texts" if takes_text(model) else "dense", "constant"
    for features in "mixed", "table", "sparse":
        model = make_pipeline(FeatureEncoder(), small(skmlx.BinaryRelevance))
        yield f"FeatureEncoder-{features}", model, features, "tags"
    steps = TableEncoder(), FeatureEncoder(), KernelMap(n_components=8, random_state=0)
    yield (
        "TableEncoder-KernelMap",
        make_pipeline(*steps, small(skmlx.LinearClassifier)),
        "table",
        "tags",
    )
    yield "AutoClassifier-texts", small(skmlx.AutoClassifier), "texts", "tags"
    pruned = skmlx.LinearClassifier(max_weights=8)
    yield "LinearClassifier-pruned", pruned, "dense", "tags"
    constrained = skmlx.ConstrainedClassifier(parents={0: 1}, conditional=True)
    yield "ConstrainedClassifier-parents", constrained, "dense", "matrix"
    model = make_pipeline(DiscriminantMap(2), small(skmlx.LinearClassifier))
    yield "DiscriminantMap", model, "dense", "tags"
    isotonic = skmlx.CalibratedClassifier(method="isotonic", random_state=0)
    yield "CalibratedClassifier-isotonic", isotonic, "dense", "classes"


if __name__ == "__main__":
    folder = FOLDER / f"format{FORMAT}"
    folder.mkdir(exist_ok=True)
    for name, model, features, target in examples():
        X, y, _ = sample(features, target)
        store(model.fit(X, y), folder / f"{name}.skmlx", features, target)
    if not (folder / "results").exists():
        X, y, _ = sample("dense", "tags")
        results = compare(["relevance", "chain"], X, y, cv=2)
        results.save(folder / "results")
        results.to_frame().to_json(folder / "results" / "expected_table.json")
        results.label_f1().to_json(folder / "results" / "expected_label_f1.json")
