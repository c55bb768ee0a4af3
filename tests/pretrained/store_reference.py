"""Store the vectors that sentence-transformers gives, and the settings that it writes for them.

Run ``python -m tests.pretrained.store_reference`` where sentence-transformers is installed.
Each variant is all-MiniLM-L6-v2 with other settings, so one ONNX file serves them all.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np

REFERENCE = Path(__file__).parent / "reference"
TEXTS = [
    "How do I merge two dictionaries in Python?",
    "Crème brûlée won't set: too little yolk, or too cool an oven? 🍮",
    "",
    "  SELECT * FROM orders;\n\t-- 東京 ",
    " ".join(f"Wheat exports rose by {week} tonnes in week {week}." for week in range(40)),
]
VARIANTS = ["poolings", "prompt"]


def original():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")


def variant(name):
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling

    torch.manual_seed(0)
    transformer = original()[0]
    transformer.max_seq_length = 32
    if name == "poolings":
        modes = ("lasttoken", "cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean")
        return SentenceTransformer(modules=[transformer, Pooling(384, modes)], device="cpu")
    return SentenceTransformer(
        modules=[transformer, Pooling(384, "weightedmean", include_prompt=False), Dense(384, 8)],
        prompts={"topic": "Name the topic: "},
        default_prompt_name="topic",
        truncate_dim=6,
        device="cpu",
    )


def store_settings(model, folder):
    large = shutil.ignore_patterns("README.md", "tokenizer.json", "vocab.txt")
    with tempfile.TemporaryDirectory() as whole:
        model.save(whole)
        Path(whole, "model.safetensors").unlink()
        shutil.copytree(whole, folder, ignore=large)


if __name__ == "__main__":
    shutil.rmtree(REFERENCE, ignore_errors=True)
    models = {name: variant(name) for name in VARIANTS}
    for name, model in models.items():
        store_settings(model, REFERENCE / name)
    models["original"] = original()
    vectors = {name: m.encode(TEXTS, normalize_embeddings=True) for name, m in models.items()}
    np.savez(REFERENCE / "vectors.npz", **vectors)
