"""Fitting a model to a real detector, from recorded events with no truth.

calibrate   the rounds, from a wide search to a narrow one
mismatch    whether events fit a model, for `find`
alignment   shifts and rotations of layers and modules
conditions  the beam, the clocks and the resolutions, from tracks
occupancy   dead and noisy modules and layers, from hits
evidence    the tracks of some events, kept for fitting again
adapting    changes to a model's finder: looser, about another beam, or without some layers
"""
