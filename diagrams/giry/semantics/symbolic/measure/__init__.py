"""Measures as sums of pieces with densities, and the running of programs on them."""
