"""Evaluate the selected equations, after every choice was made: free runs, and the test data."""
