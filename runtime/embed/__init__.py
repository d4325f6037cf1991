"""A C library around the Recognizer. `python -m runtime.embed FOLDER` builds it into an SDK."""
