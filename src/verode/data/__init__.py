"""Trajectories, windows and fields, and their readers."""
