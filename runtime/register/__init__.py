"""Lay an impression over a template: the HOG angle, a wide search, and refinement."""
