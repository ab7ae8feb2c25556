"""Maps between field snapshots and a few coordinates, and their diagnostics."""
