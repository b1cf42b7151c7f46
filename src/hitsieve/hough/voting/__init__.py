"""The vote (Ristori, sections 3 to 5 and 8). `reference` is the paper's own, and `methods` picks a fast one:

`symmetric` on an `image` of the event, or `indexed` for an array with no symmetry in phi.
"""
