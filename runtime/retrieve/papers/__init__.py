"""The two papers' models, which take the default encoder's place."""
