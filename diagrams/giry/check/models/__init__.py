"""Finite models of the assumptions, and the search among them for one that breaks a claim."""
