"""Training data: generated sets on disk, and folders of crops."""
