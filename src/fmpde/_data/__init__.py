"""Files to labelled datasets and tables, and back. Knows nothing of networks."""
