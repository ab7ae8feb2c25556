"""The Van der Pol study: two values of mu, evaluated on held-out initial states."""
