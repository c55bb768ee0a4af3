"""TextEmbedder against sentence-transformers, both with all-MiniLM-L6-v2 on every core.

python -m benchmarks.embedding [speed] [start] [accuracy]
"""

import os
import subprocess
import sys
import time

import numpy as np
from sklearn.metrics import f1_score

from benchmarks._data import prepared
from benchmarks._measure import best_time, peer_python, print_table, run_peer
from skmlx import LinearClassifier, TunedThresholdClassifier
from skmlx.preprocessing import TextEmbedder
from skmlx.pretrained._cache import VectorCache

TIMED_TEXTS = {"stackoverflow": 3000, "reuters": 600}
SCORED_ROWS = 3000
OUR_START = """
from skmlx.preprocessing import TextEmbedder
TextEmbedder().fit_transform(["A first text"])
"""
PEER_START = """
from sentence_transformers import SentenceTransformer
SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu").encode(["A first text"])
"""


def sample(texts, Y, size):
    rows = np.random.default_rng(0).permutation(len(texts))[:size]
    return [texts[row] for row in rows], Y[rows]


def time_ours(texts, **parameters):
    embedder = TextEmbedder(**parameters).fit()

    def embed_afresh():
        embedder.encoder_._cache = VectorCache()
        return embedder.transform(texts)

    return best_time(embed_afresh, seconds=4, repeats=3)


def speed():
    """The peer cuts a text after one window, so the ratio is for ``max_windows=1``."""
    rows = []
    for name, size in TIMED_TEXTS.items():
        # Distinct texts, since we would embed a repeated one only once.
        texts = list(dict.fromkeys(sample(*prepared(name, raw=True)[:2], size)[0]))
        peer_time, expected = run_peer("sentence_transformers", "encode", texts=texts)
        our_time, vectors = time_ours(texts, max_windows=1)
        row = {
            "set": name,
            "sentence-transformers, texts/s": round(len(texts) / peer_time),
            "ours": round(len(texts) / our_time),
            "ratio": peer_time / our_time,
            "ours with four windows": round(len(texts) / time_ours(texts)[0]),
            "mean cosine": float((vectors * expected).sum(axis=1).mean()),
        }
        rows.append(row)
    print_table(rows)


def time_to_first_vector(python, code):
    """The least of three runs. Both sides are offline, so neither waits for the hub."""
    command = [python, "-c", f"{code}\nimport time; print(time.time())"]
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    times = []
    for _ in range(3):
        started = time.time()
        run = subprocess.run(command, env=environment, capture_output=True, check=True)
        times.append(float(run.stdout) - started)
    return min(times)


def start():
    TextEmbedder().fit()
    run_peer("sentence_transformers", "encode", texts=["Download the model"])
    ours = time_to_first_vector(sys.executable, OUR_START)
    peer = time_to_first_vector(peer_python("sentence_transformers"), PEER_START)
    row = {"work": "start to first vector", "sentence-transformers, s": peer, "ours": ours}
    print_table([row | {"ratio": peer / ours}])


def accuracy():
    """Micro-F1 of a linear model on the vectors alone, with a threshold from training rows."""
    rows = []
    for name in TIMED_TEXTS:
        parts = prepared(name, raw=True)
        texts, Y = sample(*parts[:2], SCORED_ROWS)
        test_texts, Y_test = sample(*parts[2:], SCORED_ROWS)
        row = {"set": name}
        for title, quantized in ("micro-F1, 8 bits", True), ("float32", False):
            embedder = TextEmbedder(quantized=quantized, max_windows=1).fit()
            model = TunedThresholdClassifier(LinearClassifier(C=10), random_state=0)
            predicted = model.fit(embedder.transform(texts), Y).predict(
                embedder.transform(test_texts)
            )
            row[title] = f"{f1_score(Y_test, predicted, average='micro'):.4f}"
        rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, start, accuracy)}
    for name in sys.argv[1:] or parts:
        parts[name]()
