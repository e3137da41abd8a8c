"""ROC AUC with useless columns added, and after a rotation, as in the TabPFN paper's Figure 9."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import special_ortho_group
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

from pfnrt import TabPFNClassifier

features, y = load_breast_cancer(return_X_y=True)
X, random = scale(features[:, :10]), np.random.default_rng(0)
counts = [0, 10, 30, 90]
noise = random.permuted(np.tile(X, 9), axis=0)  # real columns, shuffled out of their rows
plain = [np.hstack([X, noise[:, :count]]) for count in counts]
rotated = [table @ special_ortho_group.rvs(table.shape[1], random_state=0) for table in plain]
models = {
    "pfnrt": TabPFNClassifier(),
    "Gradient boosting": HistGradientBoostingClassifier(),
    "MLP": MLPClassifier(solver="lbfgs", max_iter=1000, random_state=0),
}

figure, panels = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
for axes, title, tables in zip(panels, ("As given", "Rotated"), (plain, rotated), strict=True):
    for name, model in models.items():
        scores = [model.fit(T[::2], y[::2]).predict_proba(T[1::2])[:, 1] for T in tables]
        axes.plot(counts, [roc_auc_score(y[1::2], each) for each in scores], "o-", label=name)
    axes.set(title=title, xlabel="Useless columns beside 10 real ones")
panels[0].set_ylabel("ROC AUC")
panels[0].legend()
figure.savefig("useless_features.png")
