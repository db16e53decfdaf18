"""Text to a checked, symbolic problem. Knows nothing of JAX or networks."""
