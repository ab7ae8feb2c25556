"""Verifiers: executable tests of whether equations behave like the data."""
