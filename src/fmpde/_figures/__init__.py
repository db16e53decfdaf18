"""Pictures of arrays. Knows nothing of where they come from."""
