"""Results of a hierarchical-simulation study: its cells, its answer, tables and figures."""
