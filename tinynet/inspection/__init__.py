"""Looking inside a model: `explain` and `diagnose`."""
