"""`learn`: its recipes and the operator that it returns."""
