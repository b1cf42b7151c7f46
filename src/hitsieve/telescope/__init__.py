"""Learning a test beam's telescope from its recorded events, with no truth and no simulation.

train        the steps, and the check of their result
recording    the events' hits plane by plane, with the beam along z and without stuck pixels
correlation  where a plane's hits lie, given hits of the same event on other planes
chains       tracks with a hit on every plane
alignment    the shift and turn of each plane that make those straight
sample       many more tracks like them, to train on
"""
