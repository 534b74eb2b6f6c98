"""Stress tests: a finished policy of the sector or the airspace task under other conditions."""
