"""The paper's problems as problem files, and the classical solvers that make its datasets."""
