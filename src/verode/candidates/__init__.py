"""The values that proposers, the search and verifiers exchange."""
