"""Move operators: each proposes the neighbours of a fitted candidate."""
