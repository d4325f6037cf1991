"""Generated seals and the training of every network that the runtime ships."""
