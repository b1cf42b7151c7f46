"""Reading a sample: `merging` its events, learning their `frame`, `parts`, `geometry` and `kinematics`, and making its
`table`, with `thinning` where it has very many layers.
"""
