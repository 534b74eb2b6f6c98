"""Hierarchical simulation of 3-D arrivals, after Curran, Agogino and Tumer (GECCO 2014)."""
