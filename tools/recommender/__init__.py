"""The meta-dataset, and the training and evaluation of the pipeline recommender."""
