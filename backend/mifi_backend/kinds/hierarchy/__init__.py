"""Hierarchy studies."""
