"""ROC AUC past the longest training table of the model, as in the TabPFN paper's Figure 10."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from pfnrt import TabPFNClassifier

X, y = make_classification(7000, 20, n_informative=10, n_clusters_per_class=16, random_state=0)
X_test, y_test, sizes = X[5000:], y[5000:], [100, 250, 500, 1000, 2000, 5000]
models = {"pfnrt": TabPFNClassifier(), "Gradient boosting": HistGradientBoostingClassifier()}

figure, axes = plt.subplots(layout="constrained")
for name, model in models.items():
    scores = [model.fit(X[:n], y[:n]).predict_proba(X_test)[:, 1] for n in sizes]
    axes.plot(sizes, [roc_auc_score(y_test, each) for each in scores], "o-", label=name)
axes.axvline(1024, color="grey", linestyle=":", label="Longest table in prior-fitting")
axes.set(xscale="log", xlabel="Training rows", ylabel="ROC AUC")
axes.legend()
figure.savefig("growing_context.png")
