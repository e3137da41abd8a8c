"""What a student learns from: one of our fits, or any estimator in scikit-learn's style."""
