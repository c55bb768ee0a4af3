"""Pretrained text encoders on ONNX Runtime. Its libraries are imported on first use."""

from skmlx.pretrained._encoder import Encoder
from skmlx.pretrained._foreign import embed_with, measure_width
from skmlx.pretrained._loading import DEFAULT_MODEL, load_encoder
from skmlx.pretrained._pooling import POOLINGS
