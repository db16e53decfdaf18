"""Many runs: seeds, models, tables and verdicts. Knows nothing of the inside of a run."""
