"""One file per network. Each takes the runtime's uint8 ink images, so exports need no wrapper."""
