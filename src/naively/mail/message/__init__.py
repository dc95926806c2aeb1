"""Finding messages, and taking them apart."""
