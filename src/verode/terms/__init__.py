"""The terms that equations are built from, their prior, and the user's constraints on them."""
