"""One file per network. Each takes the runtime's uint8 canvases, so exports need no wrapper."""
