"""The features that a fit learns from: read, derived and screened."""
