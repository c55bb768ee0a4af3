"""Store a small fitted model of every estimator, which later releases must be able to open.

Run ``python -m tests.persistence.store_models`` to add the files that are missing. The files of
a published release are never written again.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import skmlx
from skmlx._estimator import label_scores
from skmlx.persistence._archive import FORMAT
from skmlx.preprocessing import FeatureEncoder
from tests.estimators import default, learnable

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
    return model.set_params(**{name: _SMALL[name] for name in _SMALL if name in model.get_params()})


def examples():
    for name, cls in skmlx.all_estimators():
        model = small(cls)
        yield name, model, *learnable(model, n_labels=3, n_rows=30)
    X, Y = learnable(None, n_labels=3, n_rows=30)
    titles = [" ".join(["about", *np.array(["c++", "sql", "café"])[row == 1]]) for row in Y]
    frame = pd.DataFrame({"title": titles, "plan": ["free", "paid"] * 15, "size": X[:, 0]})
    yield "FeatureEncoder", make_pipeline(FeatureEncoder(), small(skmlx.BinaryRelevance)), frame, Y


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, model, X, Y in examples():
        if not (path := FOLDER / f"{name}-{FORMAT}.skmlx").exists():
            rows = X[:4].to_dict("records") if hasattr(X, "columns") else X[:4].tolist()
            scores = label_scores(model.fit(X, Y), rows).tolist()
            skmlx.save(model, path, metadata={"rows": rows, "scores": scores})
            print(f"{path.name}: {path.stat().st_size:,} bytes")
