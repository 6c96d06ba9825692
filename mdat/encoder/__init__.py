"""Pretrained encoders: frozen, tuned, under the paper's model, and exported to ONNX."""
