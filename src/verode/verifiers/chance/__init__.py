"""The test of a system against models that have no dynamics."""
