"""Real-time AutoML: recommend a pipeline, then fit and tune it until a deadline."""
