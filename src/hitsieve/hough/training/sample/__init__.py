"""Reading a sample: `merging` its events, learning their `geometry` and `kinematics`, and making its `table`."""
