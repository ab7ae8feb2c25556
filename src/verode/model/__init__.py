"""A discovered model: its simulation, its uncertainty and its file."""
