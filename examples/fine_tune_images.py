"""Fine-tune an ImageNet ResNet-18 on images that do not fit in memory.

    python examples/fine_tune_images.py FOLDER [N_IMAGES]

FOLDER holds images.npy (uint8, rows x height x width x 3) and labels.npy (0/1, rows x labels).
Without them, pictures of four handwritten digits are drawn there, 0.6 MB each. The backbone is
downloaded from the Hugging Face Hub, which needs ``pip install huggingface_hub safetensors``.
"""

import sys
from pathlib import Path

import keras
import numpy as np
from huggingface_hub import hf_hub_download
from keras import layers
from safetensors.numpy import load_file
from sklearn.datasets import load_digits
from sklearn.metrics import average_precision_score

from skmlx import NeuralClassifier

SIDE = 64  # what the backbone sees; on a GPU, use 224
TEST_SHARE = 0.1


def resnet18(weights):
    """The network of He et al. (2016) with timm's weights. One of keras.applications also works."""

    def convolve(hidden, name, norm, stride=1):
        kernel = weights[f"{name}.weight"].transpose(2, 3, 1, 0)
        size, _, _, filters = kernel.shape
        convolution = layers.Conv2D(filters, size, stride, use_bias=False)
        normalisation = layers.BatchNormalization(epsilon=1e-5, trainable=False)
        hidden = normalisation(convolution(layers.ZeroPadding2D(size // 2)(hidden)))
        convolution.set_weights([kernel])
        convolution.trainable = name.startswith(("layer3", "layer4"))
        parts = ["weight", "bias", "running_mean", "running_var"]
        normalisation.set_weights([weights[f"{norm}.{part}"] for part in parts])
        return hidden

    inputs = keras.Input((SIDE, SIDE, 3))
    hidden = layers.ReLU()(convolve(inputs, "conv1", "bn1", stride=2))
    hidden = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(hidden))
    for block in [f"layer{stage}.{number}" for stage in range(1, 5) for number in range(2)]:
        shortcut, stride = hidden, 1
        if f"{block}.downsample.0.weight" in weights:
            stride = 2
            shortcut = convolve(hidden, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        hidden = layers.ReLU()(convolve(hidden, f"{block}.conv1", f"{block}.bn1", stride))
        hidden = layers.ReLU()(convolve(hidden, f"{block}.conv2", f"{block}.bn2") + shortcut)
    return keras.Model(inputs, layers.GlobalMaxPooling2D()(hidden))


def network(images):
    """Each fit trains its own copy of the backbone."""
    mean, spread = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    standardise = layers.Rescaling((1 / 255 / spread).tolist(), (-mean / spread).tolist())
    return backbone(standardise(layers.Resizing(SIDE, SIDE)(images)))


def draw_digits(folder, n_images):
    """Write one picture at a time. The test pictures, which come last, have other digits."""
    digits, rng = load_digits(), np.random.default_rng(0)
    images = np.lib.format.open_memmap(folder / "images.npy", "w+", "u1", (n_images, 448, 448, 3))
    offset = images.offset
    del images  # a writable map would count as this process's memory
    labels = np.zeros((n_images, 10), np.int8)
    with (folder / "images.npy").open("r+b") as file:
        file.seek(offset)
        for row in range(n_images):
            is_test = row >= int((1 - TEST_SHARE) * n_images)
            chosen = rng.integers(1500, len(digits.target), 4) if is_test else rng.choice(1500, 4)
            a, b, c, d = digits.images[chosen]
            picture = (np.block([[a, b], [c, d]]) * 15).astype(np.uint8)
            file.write(np.kron(picture[..., None], np.ones((28, 28, 3), np.uint8)).tobytes())
            labels[row, digits.target[chosen]] = 1
    np.save(folder / "labels.npy", labels)


folder = Path(sys.argv[1])
if not (folder / "images.npy").exists():
    folder.mkdir(exist_ok=True)
    draw_digits(folder, int(sys.argv[2]) if len(sys.argv) > 2 else 4000)
X, Y = np.load(folder / "images.npy", mmap_mode="r"), np.load(folder / "labels.npy")
backbone = resnet18(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))

# A slice of a memory map stays on disk, whereas a list of rows would be copied into memory.
n_train = int((1 - TEST_SHARE) * len(X))
model = NeuralClassifier(
    network=network,
    loss=keras.losses.BinaryCrossentropy(label_smoothing=0.02),
    learning_rate=5e-4,
    batch_size=16,
    epochs=1,
    random_state=0,
)
model.fit(X[:n_train], Y[:n_train])
precision = average_precision_score(Y[n_train:], model.predict_proba(X[n_train:]), average="micro")
print(f"{X.nbytes / 1e9:.2f} GB of images: average precision {precision:.3f}", end=" ")
print(f"(guessing gives {Y[n_train:].mean():.3f})")
