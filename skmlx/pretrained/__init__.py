"""Pretrained text encoders on ONNX Runtime."""
