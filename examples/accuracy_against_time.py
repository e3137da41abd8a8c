"""What more time buys each method, as in the TabPFN paper's Figure 5."""

import matplotlib.pyplot as plt
from scipy.stats import loguniform, randint
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import RandomizedSearchCV, ShuffleSplit, cross_validate
from sklearn.svm import SVC

from pfnrt import TabPFNClassifier

X, y = load_digits(return_X_y=True)
splits = ShuffleSplit(2, train_size=300, random_state=0)


def tuned(model, **space):
    return [RandomizedSearchCV(model, space, n_iter=n, cv=2, random_state=0) for n in (1, 3, 9)]


methods = {
    "pfnrt, 1 to 16 members": [TabPFNClassifier(n_estimators=n) for n in (1, 4, 16)],
    "Random forest, 1 to 9 trials": tuned(
        RandomForestClassifier(random_state=0), max_features=randint(2, 32)
    ),
    "SVC, 1 to 9 trials": tuned(SVC(), C=loguniform(0.1, 100), gamma=loguniform(1e-5, 1e-2)),
}

figure, axes = plt.subplots(layout="constrained")
for name, models in methods.items():
    runs = [cross_validate(model, X, y, cv=splits) for model in models]
    seconds = [(run["fit_time"] + run["score_time"]).mean() for run in runs]
    axes.plot(seconds, [run["test_score"].mean() for run in runs], "o-", label=name)
axes.set(xscale="log", xlabel="Seconds to fit and predict", ylabel="Accuracy on digits")
axes.legend()
figure.savefig("accuracy_against_time.png")
