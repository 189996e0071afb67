"""Looking inside a model: `explain`, `diagnose` and `jacobian`."""
