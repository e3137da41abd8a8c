"""The estimators that a pipeline can end in."""

from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from sklearn import discriminant_analysis, ensemble, linear_model, naive_bayes, neighbors, svm, tree
from sklearn.calibration import CalibratedClassifierCV

from pfnrt.automl.boosters import BOOSTERS
from pfnrt.automl.primitive import Primitive, decades
from pfnrt.estimators.classifier import TabPFNClassifier

PFN = "PFN"
MOST_NEIGHBOURS = 40
FOREST: dict[str, list[Any]] = {
    "n_estimators": [50, 100, 200],
    "max_features": ["sqrt", "sqrt", 0.3, 0.6],
    "min_samples_leaf": [1, 1, 2, 5],
    "criterion": ["gini", "entropy"],
}

unscaled = partial(Primitive, scaler="no preprocessor")  # for one that any unit suits

ESTIMATORS = [
    unscaled(
        PFN,
        TabPFNClassifier("compact"),
        "A transformer trained on synthetic tables, which reads the training rows as its context. "
        "It needs no tuning, and is at its best on small tables with smooth class boundaries.",
    ),
    unscaled(
        "random forest",
        ensemble.RandomForestClassifier(),
        "Deep decision trees, each grown on resampled rows and a few columns at a time, vote "
        "together. Forgiving of noise, scales and useless columns.",
        FOREST,
    ),
    unscaled(
        "extra trees",
        ensemble.ExtraTreesClassifier(),
        "A forest whose trees cut at random thresholds. Quick to grow, with smoother boundaries "
        "than a random forest's, and good where near-duplicate rows share a class.",
        FOREST,
    ),
    unscaled(
        "decision tree",
        tree.DecisionTreeClassifier(),
        "One tree of yes-or-no questions about single columns. Exact on tables that follow crisp "
        "rules, and unsteady on noisy ones.",
        {"max_depth": [3, 5, 8, 12, None], "min_samples_leaf": [1, 3, 10, 20]},
    ),
    unscaled(
        "bagging",
        ensemble.BaggingClassifier(),
        "Full decision trees fitted to bootstrap samples and averaged, which steadies them while "
        "every tree can still use the strongest column.",
        {"n_estimators": [20, 50], "max_samples": [0.5, 0.8, 1.0], "max_features": [0.5, 0.8, 1.0]},
    ),
    unscaled(
        "AdaBoost",
        ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=1)),
        "Shallow trees fitted in turn, each attending to the rows that the earlier ones got wrong. "
        "Sensitive to wrong labels.",
        {"learning_rate": [0.1, 0.3, 1.0], "estimator__max_depth": [1, 2, 4, 8]},
    ),
    unscaled(
        "gradient boosting",
        ensemble.GradientBoostingClassifier(),
        "Small trees with exact cuts are added one by one to correct the remaining error. Learns "
        "thresholds and interactions, but is slow with many rows or classes.",
        {
            "learning_rate": [0.03, 0.1, 0.2],
            "max_depth": [2, 3, 5],
            "subsample": [0.6, 1.0],
            "max_features": ["sqrt", 0.5, None],
        },
    ),
    unscaled(
        "histogram boosting",
        ensemble.HistGradientBoostingClassifier(early_stopping=False),
        "Boosted trees over binned columns. Fast on many rows, and strong on irregular, step-like "
        "relations.",
        {
            "learning_rate": [0.05, 0.1, 0.2],
            "max_leaf_nodes": [4, 8, 16, 31, 63],
            "min_samples_leaf": [2, 5, 20],
            "l2_regularization": [0.1, 1.0, 10.0],
        },
    ),
    unscaled(
        "LightGBM",
        LGBMClassifier(n_jobs=1, verbose=-1),
        "Boosted trees that grow at whichever leaf gains most. The quickest booster on long "
        "tables of business records.",
        {
            "n_estimators": [50, 100, 200, 400],
            "learning_rate": [0.03, 0.06, 0.1, 0.2],
            "num_leaves": [4, 8, 16, 31, 63],
            "min_child_samples": [2, 5, 20, 50],
            "colsample_bytree": [0.4, 0.7, 1.0],
            "reg_lambda": [0.1, 1.0, 10.0],
        },
    ),
    *BOOSTERS,
    Primitive(
        "logistic regression",
        linear_model.LogisticRegression(max_iter=200),
        "A penalised linear model of the log odds. Well calibrated, and hard to beat where effects "
        "add up and the signal is weak.",
        {"C": decades(-3, 3)},
    ),
    Primitive(
        "SGD",
        linear_model.SGDClassifier("log_loss", max_iter=100),
        "A linear model fitted one row at a time by stochastic gradient descent, for very long or "
        "very wide tables.",
        {"alpha": decades(-5, -1), "penalty": ["l2", "l1", "elasticnet"]},
    ),
    Primitive(
        "linear SVC",
        CalibratedClassifierCV(svm.LinearSVC(max_iter=200), cv=2, ensemble=False),
        "The flat boundary with the widest margin between classes. Suits word counts and other "
        "tables with more columns than rows.",
        {"estimator__C": decades(-3, 1)},
    ),
    Primitive(
        "SVC",
        CalibratedClassifierCV(svm.SVC(), cv=2, ensemble=False),
        "A support vector machine with a Gaussian kernel. Draws curved boundaries through images, "
        "signals and other measurements of one kind; its cost grows as the rows squared.",
        {"estimator__C": decades(-1, 2), "estimator__gamma": ["scale", "scale", 0.01, 0.1, 1.0]},
    ),
    Primitive(
        "nearest neighbours",
        neighbors.KNeighborsClassifier(),
        "A row takes the class of the training rows closest to it. Good for dense data in few "
        "dimensions, and hurt by useless columns.",
        {
            "n_neighbors": [3, 5, 10, 20, MOST_NEIGHBOURS],
            "weights": ["uniform", "distance"],
            "p": [1, 2],
        },
    ),
    Primitive(
        "LDA",
        discriminant_analysis.LinearDiscriminantAnalysis("lsqr", shrinkage=0.01),
        "Gaussian classes that share one covariance, which gives linear boundaries. Efficient with "
        "few rows for each class.",
        {"shrinkage": ["auto", 0.001, 0.1, 0.3, 0.6]},
    ),
    Primitive(
        "QDA",
        discriminant_analysis.QuadraticDiscriminantAnalysis(reg_param=0.05),
        "Gaussian classes that each have their own covariance, which gives quadratic boundaries. "
        "Every class needs more rows than there are columns.",
        {"reg_param": [0.001, 0.01, 0.1, 0.3, 0.6]},
    ),
    Primitive(
        "Gaussian naive Bayes",
        naive_bayes.GaussianNB(),
        "Takes the columns as independent bell curves within each class. Instant, and "
        "overconfident when they are correlated.",
        {"var_smoothing": decades(-4, 0)},
    ),
    Primitive(
        "multinomial naive Bayes",
        naive_bayes.MultinomialNB(),
        "Takes each row as counts drawn from its class's own mixture, as with the words of a "
        "document.",
        {"alpha": decades(-2, 1)},
        "min-max scaler",
    ),
    Primitive(
        "Bernoulli naive Bayes",
        naive_bayes.BernoulliNB(),
        "Takes the columns as independent yes-or-no signs of the class, as with symptoms or "
        "answers to a survey.",
        {"alpha": decades(-2, 1)},
    ),
]


def refusing(class_sizes: NDArray[np.intp], columns: int) -> set[str]:
    """The estimators for which a table has too few rows."""
    fewest = {"SVC": 2, "linear SVC": 2, "LDA": 2, "QDA": columns + 1}  # in each class
    names = {name for name, rows in fewest.items() if class_sizes.min() < rows}
    return names | ({"nearest neighbours"} if class_sizes.sum() < MOST_NEIGHBOURS else set())
