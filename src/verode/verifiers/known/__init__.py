"""Verifiers of what the user already knows."""
