"""From fired cells to candidates (Ristori, section 6).

`scan` pairs the hits of each cell, `seeding` tests a pair, and `growing` makes a candidate of it: by `following` it
through the layers, `scoring` each hit, and adding `overlap_hits`. All work in one thread's `workspace`.
"""
