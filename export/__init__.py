"""Checkpoints to model bundles, and bundles to TensorRT engines."""
