"""Laying out cells: which `passes`, their `binning`, and `limits` from the track model or the sample's `extremes`."""
