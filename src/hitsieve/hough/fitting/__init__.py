"""The `kalman` filter that follows tracks. For a model with no final fit, `refitting` gives their `uncertainties`."""
