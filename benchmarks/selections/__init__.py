"""Compare the selected equations with those of another revision."""
