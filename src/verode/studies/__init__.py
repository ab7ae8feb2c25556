"""The DVC stages and the Optuna sweeps."""
