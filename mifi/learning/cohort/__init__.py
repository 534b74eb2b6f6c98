"""The cohort engine: many runs of one algorithm over stacked weights, on CPU or CUDA."""
