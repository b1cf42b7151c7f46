"""Learning a FitModel: its `modules` from the hits alone, then its `field` and `noise` in turn, by maximum likelihood.

`sample` holds the tracks that they learn from, and `learn` joins the steps. `weights` serves alignment.
"""
