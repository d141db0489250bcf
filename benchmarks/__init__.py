"""Measures Moorage beside its baselines, on a real control plane: `make bench`."""
