"""Sums of products of tables. A plan says which tables to join, and an arithmetic joins them.

order    in which order to sum the variables out
plan     that order as a list of joins, with its cost
run      carrying a plan out, and all marginals by one pass back through it
floats   dense tables of weights that never underflow
sparse   tables of exact numbers, without their zeros
chains   long chains of small matrices, multiplied as a batched tree
"""
