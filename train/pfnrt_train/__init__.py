"""Priors, prior-fitting and evaluation of the networks that pfnrt runs."""
