"""Stock Stable-Baselines3: an engine, and the source of initial weights and model files."""
