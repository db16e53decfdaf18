"""What both jobs share around training: options, progress, reports and the run folder."""
