"""Score fitted candidates, and search their neighbours stepwise."""
