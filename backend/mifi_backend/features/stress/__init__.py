"""Stress tests: a finished sector policy under other conditions."""
