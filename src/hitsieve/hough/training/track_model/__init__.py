"""Learning the track model: for each of the `families` and `sectors`, a `regression` and its `acceptance`."""
