"""Store a small fitted model of every estimator and a benchmark, which later releases must open.

Run ``python -m tests.persistence.store_models`` before a release, to add the files that are
missing. Until a format is first released, ``--replace`` writes all its files again. Those of a
published release are never written again.
"""

import argparse
import contextlib
import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from safetensors.numpy import save_file
from sklearn.pipeline import make_pipeline

import skmlx
from skmlx.benchmark import BaselineClassifier, compare
from skmlx.metrics import get_scorer
from skmlx.model_selection import MultilabelStratifiedKFold
from skmlx.persistence._archive import FORMAT
from skmlx.preprocessing import FeatureEncoder, KernelMap, TableEncoder, TextEmbedder
from skmlx.sampling import MLSMOTE, RandomOverSampler
from skmlx.structure import DiscriminantMap
from tests.estimators import default, takes_text
from tests.persistence.samples import FILLERS, TAGS, WORDS, sample, store, store_trained
from tests.pretrained import tiny

FOLDER = Path(__file__).parent / "stored"
# A model keeps this name as a parameter, so it is relative. Only a new fit reads the folder.
ENCODER = "./tiny-encoder"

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


def write_encoder():
    """Write a tiny pretrained model that knows the samples' words, in the working directory."""
    folder, rng = Path(ENCODER), np.random.default_rng(0)
    words = dict.fromkeys(
        [*tiny.WORDS, *TAGS, *FILLERS, *(word for of_tag in WORDS for word in of_tag)]
    )
    tiny.write_settings(folder, more_modules=["Dense"])
    tiny.write_model(folder, tiny.graph(rng.normal(size=(len(words), 8)).astype(np.float32)))
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokenizer["model"]["vocab"] = {word: number for number, word in enumerate(words)}
    tiny.write_json(folder / "tokenizer.json", tokenizer)
    activation = {"activation_function": "torch.nn.modules.activation.Tanh"}
    tiny.write_json(folder / "2_Dense" / "config.json", activation)
    layer = {"linear.weight": rng.normal(size=(6, 8)), "linear.bias": rng.normal(size=6)}
    layer = {name: values.astype(np.float32) for name, values in layer.items()}
    save_file(layer, folder / "2_Dense" / "model.safetensors")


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
    folds = MultilabelStratifiedKFold(2, shuffle=True, random_state=0)
    tuned = skmlx.TunedThresholdClassifier(scoring=get_scorer("f1_macro"), cv=folds)
    yield "TunedThresholdClassifier-scorer", tuned, "dense", "tags"
    yield "BaselineClassifier", BaselineClassifier(), "dense", "tags"
    for sampler in MLSMOTE, RandomOverSampler:
        yield sampler.__name__, sampler(random_state=0), "dense", "tags"

    model = make_pipeline(TextEmbedder(ENCODER, prefix="query "), small(skmlx.LinearClassifier))
    yield "pretrained-TextEmbedder", model, "texts", "tags"
    model = make_pipeline(FeatureEncoder(pretrained=ENCODER), small(skmlx.LinearClassifier))
    yield "pretrained-FeatureEncoder", model, "mixed", "tags"
    described = {"pretrained": ENCODER, "descriptions": {"sql": "SQL join"}}
    for cls in skmlx.LabelTextClassifier, skmlx.AutoClassifier:
        yield f"pretrained-{cls.__name__}", small(cls).set_params(**described), "texts", "tags"


def store_models(folder):
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_encoder()
        for name, model, features, target in examples():
            if not (path := folder / f"{name}.skmlx").exists():
                store(model.fit(*sample(features, target)[:2]), path, features, target)
    # Only a file of format 1 gives a StoredForest.
    converted = skmlx.load(FOLDER / "format1" / "auto-sklearn1.9.skmlx")
    store(converted, folder / "StoredForest.skmlx", "wide", "classes", foreign=True)


def store_results(folder):
    if folder.exists():
        return
    results = compare(["relevance", "chain"], *sample("dense", "tags")[:2], cv=2)
    results.save(folder)
    results.to_frame().to_json(folder / "expected_table.json")
    results.label_f1().to_json(folder / "expected_label_f1.json")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true", help="write this format's files again")
    folder = FOLDER.resolve() / f"format{FORMAT}"
    if parser.parse_args().replace and folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(exist_ok=True)
    store_models(folder)
    store_trained(folder / "trained")
    store_results(folder / "results")
