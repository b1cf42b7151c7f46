"""What is done with fitted tracks.

primary        an event's primary vertices, by way of `beam` (the beam line, and tracks as seen from it),
               `clustering` (which tracks belong together) and `vertex_fit`, with `solving` for their equations
trajectories   tracks as helices with a covariance
extrapolation  where they cross a cylinder or a plane
decays         where two of them meet
"""
