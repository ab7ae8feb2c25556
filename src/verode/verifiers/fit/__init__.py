"""The absolute tests of how closely a system follows the data."""
