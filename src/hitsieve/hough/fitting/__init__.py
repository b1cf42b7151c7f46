"""The `kalman` filter, and a fitted track's `uncertainties`."""
