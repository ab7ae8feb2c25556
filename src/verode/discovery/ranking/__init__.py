"""Ways to put a pool of proposals in order."""
