"""The workflow, its settings, its result and the model file."""
