"""Probabilities around toy tables, as in the TabPFN paper's Figure 4."""

import matplotlib.pyplot as plt
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from pfnrt import TabPFNClassifier

iris, wine = datasets.load_iris(), datasets.load_wine()
tables = {
    "Moons": datasets.make_moons(100, noise=0.3, random_state=0),
    "Circles": datasets.make_circles(100, noise=0.2, factor=0.5, random_state=0),
    "Iris": (iris.data[:, :2], iris.target == 1),
    "Wine": (wine.data[:, :2], wine.target == 1),
}
models = {
    "Logistic regression": LogisticRegression(),
    "Gaussian process": GaussianProcessClassifier(),
    "Gradient boosting": HistGradientBoostingClassifier(),
    "pfnrt": TabPFNClassifier(),
}

figure, grid = plt.subplots(len(tables), len(models), figsize=(10, 10), layout="constrained")
colours = {"cmap": "RdBu", "vmin": 0, "vmax": 1}
for panels, (table, (features, y)) in zip(grid, tables.items(), strict=True):
    X = scale(features)
    for axes, (name, model) in zip(panels, models.items(), strict=True):
        DecisionBoundaryDisplay.from_estimator(
            model.fit(X, y), X, response_method="predict_proba", ax=axes, alpha=0.6, **colours
        )
        axes.scatter(*X.T, c=y, s=14, edgecolors="white", linewidths=0.5, **colours)
        axes.set(title=f"{table}: {name}", xticks=[], yticks=[])
figure.savefig("decision_boundaries.png")
