"""Ink, resampling and geometry, which every stage uses."""
