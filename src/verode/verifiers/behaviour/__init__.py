"""The behaviour suite: classify each run's dynamical regime, and require the same of long rollouts."""
