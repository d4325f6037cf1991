"""`python -m runtime.serve`: the Recognizer over HTTP, with a review page."""
