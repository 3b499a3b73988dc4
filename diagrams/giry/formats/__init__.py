"""Files of other kinds: Bayesian networks and columns of data."""
