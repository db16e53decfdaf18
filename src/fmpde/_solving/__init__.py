"""`solve`: its recipes and the solution that it returns."""
