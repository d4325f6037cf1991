"""What each network learns from: how its batches are drawn, and its loss."""
