"""Two-dimensional viscous flow past a cylinder, by immersed-boundary projection on an unbounded lattice."""
