"""A problem and a model to residuals. Knows nothing of optimisers or files."""
