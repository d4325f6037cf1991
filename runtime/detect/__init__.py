"""Pages to the crops of their seals."""
