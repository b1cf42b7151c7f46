"""The final fit: a track's parameters and covariance from its hits, by a Kalman filter in three dimensions.

It is given no geometry. `learning` finds all that it needs in a sample, and it serves any finder.

    learning/   a sample -> a FitModel
    fitter      an event's hits and its tracks' seeds -> columns, by `track`; `columns` names them
    track       one track: iterating, outliers, radiation, and the beam as a constraint; `timing` fits its times
    kalman      the information filter and its smoother
    reference   the trajectory about which the fit is linear, along `helix` steps through the `field`
    parameters  between a track's parameters, and its point and direction
    measuring   each hit's module, and the axes along which it measures
    model       what is learned
"""
