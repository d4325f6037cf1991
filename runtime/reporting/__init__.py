"""Results for people: evidence, HTML and evaluation."""
