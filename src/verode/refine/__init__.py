"""Fit the constants of a system."""
