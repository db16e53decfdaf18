"""Minimise a loss or a vector of residuals. Knows nothing of PDEs or files."""
