"""Images in a memory map are read a batch at a time."""

import runpy
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from tests.neural.networks import pooling, small

EXAMPLE = Path(__file__).parents[2] / "examples" / "fine_tune_images.py"


def test_the_example_fine_tunes_the_last_stages_of_its_backbone(
    pretrained_model, tmp_path, monkeypatch
):
    pytest.importorskip("safetensors")
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), str(tmp_path), "20"])
    names = runpy.run_path(str(EXAMPLE))
    before, after = names["backbone"].get_weights(), names["model"].model_.get_weights()[:-2]
    moved = [not np.array_equal(*pair) for pair in zip(before, after, strict=True)]
    assert isinstance(names["X"], np.memmap)
    assert sum(moved) == 10  # four convolutions and a shortcut in each of two stages


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_fit_with_a_validation_split_never_holds_the_images_in_memory(dtype, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "images.npy"
    shape = (6000 // np.dtype(dtype).itemsize, 64, 64, 8)
    images = np.lib.format.open_memmap(path, "w+", dtype, shape)
    images[:, 0, 0] = rng.integers(255, size=(len(images), 8))
    X, Y = np.load(path, mmap_mode="r"), rng.random((len(images), 3)) < 0.5
    model = small(network=pooling, epochs=1, batch_size=16).fit(X[:200], Y[:200])
    tracemalloc.start()
    try:
        model.fit(X, Y).predict(X[:100])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "val_loss" in model.history_
    assert peak < X.nbytes / 4
