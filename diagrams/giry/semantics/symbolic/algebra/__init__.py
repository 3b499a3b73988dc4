"""Exact real algebra: rational functions of atoms, their signs under known facts, and their values as balls."""
