"""Proposers of candidate equations, and the terms that they share."""
