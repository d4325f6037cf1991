"""Accuracy, speed and memory on your own machine, beside peers and against the project's targets."""
