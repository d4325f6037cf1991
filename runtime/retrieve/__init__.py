"""A crop to the templates that resemble it: locate, encode, shortlist, correlate."""
