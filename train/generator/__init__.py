"""Seeded seals: a layout makes artwork, artwork is cut into a die, a die leaves impressions."""
