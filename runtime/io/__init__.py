"""Files, bytes and frames to pages."""
