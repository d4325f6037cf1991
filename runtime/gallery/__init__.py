"""The enrolled seals: their file, and their features in memory."""
