"""Linear-regression algorithms that know nothing of terms, fields or files."""
