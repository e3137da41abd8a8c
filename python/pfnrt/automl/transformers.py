"""The preprocessors and feature selectors that can come before an estimator."""

from sklearn import decomposition, feature_selection, kernel_approximation, preprocessing
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import Pipeline

from pfnrt.automl.primitive import Primitive

NO_SELECTOR = "no selector"


def _scaled(step: object) -> Pipeline:
    return Pipeline([("scale", preprocessing.StandardScaler()), ("then", step)])


PREPROCESSORS = [
    Primitive("no preprocessor", None, "Leaves every column in its own units."),
    Primitive(
        "standard scaler",
        preprocessing.StandardScaler(),
        "Gives each column a mean of zero and a deviation of one, so that units do not matter.",
    ),
    Primitive(
        "robust scaler",
        preprocessing.RobustScaler(),
        "Centres on the median and divides by the spread of the middle half, ignoring outliers.",
        {"unit_variance": [False, True]},
    ),
    Primitive(
        "min-max scaler",
        preprocessing.MinMaxScaler(clip=True),
        "Stretches each column to run from zero to one, as suits pixels and bounded scores.",
    ),
    Primitive(
        "max-abs scaler",
        preprocessing.MaxAbsScaler(),
        "Divides each column by its largest size, so that zeros in sparse counts stay zero.",
    ),
    Primitive(
        "normaliser",
        preprocessing.Normalizer(),
        "Scales each row to unit length, keeping only its proportions, as for spectra or texts.",
        {"norm": ["l1", "l2", "max"]},
    ),
    Primitive(
        "quantiles",
        preprocessing.QuantileTransformer(n_quantiles=50),
        "Replaces each value by its rank, which tames long tails such as those of money.",
        {"output_distribution": ["uniform", "normal"]},
    ),
    Primitive(
        "splines",
        preprocessing.SplineTransformer(4, 2),
        "Expands each column into smooth bumps, so that a linear model can follow curves.",
        {"n_knots": [3, 4, 6], "degree": [1, 2, 3]},
    ),
    Primitive(
        "PCA",
        _scaled(decomposition.PCA(0.99)),
        "Rotates correlated columns into a few uncorrelated directions of greatest variance.",
        {"then__n_components": [0.8, 0.95, 0.99], "then__whiten": [False, True]},
    ),
    Primitive(
        "products",
        Pipeline(
            [
                ("scale", preprocessing.StandardScaler()),
                ("best", feature_selection.SelectKBest(k=20)),
                ("then", preprocessing.PolynomialFeatures(include_bias=False)),
            ]
        ),
        "Multiplies the most telling columns in pairs, exposing interactions between them.",
        {"best__k": [5, 10, 20, 30], "then__interaction_only": [False, True]},
    ),
    Primitive(
        "kernel features",
        _scaled(kernel_approximation.Nystroem()),
        "Describes a row by its likeness to sample rows, making curved boundaries straight.",
        {"then__n_components": [50, 100, 300]},
    ),
]

SELECTORS = [
    Primitive(NO_SELECTOR, None, "Keeps all the columns, for when each one matters."),
    Primitive(
        "variance threshold",
        feature_selection.VarianceThreshold(0.005),
        "Drops columns that hardly vary, such as rare words and rare categories.",
        {"threshold": [0.0, 0.001, 0.01]},
    ),
    Primitive(
        "best percentile",
        feature_selection.SelectPercentile(percentile=60),
        "Keeps the share of columns whose means differ most between the classes.",
        {"percentile": [10, 25, 50, 75, 90]},
    ),
    Primitive(
        "significant columns",
        feature_selection.SelectFdr(alpha=0.2),
        "Keeps columns that pass a test against chance, as when screening thousands of genes.",
        {"alpha": [0.01, 0.05, 0.2, 0.5]},
    ),
    Primitive(
        "forest importance",
        feature_selection.SelectFromModel(ExtraTreesClassifier(15), threshold="0.75*mean"),
        "Keeps the columns that a small forest relies on, also those that act only together.",
        {"threshold": ["0.5*mean", "mean", "median"]},
    ),
    Primitive(
        "recursive elimination",
        _scaled(feature_selection.RFE(RidgeClassifier(), n_features_to_select=0.6, step=0.15)),
        "Fits a linear model again and again, each time dropping the columns it needs least.",
        {"then__n_features_to_select": [0.2, 0.4, 0.6, 0.8]},
    ),
]
