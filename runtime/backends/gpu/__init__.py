"""The GPU back end. TensorRT or torch runs the networks; all else is shared between the two."""
