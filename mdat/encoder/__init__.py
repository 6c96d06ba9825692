"""Pretrained encoders: frozen with their cache, under the paper's model, and exported to ONNX."""
