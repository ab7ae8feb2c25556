"""From snapshots of a field to equations that forecast it."""
