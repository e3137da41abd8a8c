"""Accuracy on the tables that the recommender never saw: its ablations, and peers at 3 seconds."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from pfnrt import AutoClassifier, TabPFNClassifier, _runtime
from pfnrt.automl import recommender
from pfnrt.automl.encoder import TableEncoder
from pfnrt.automl.task import prepare
from pfnrt_train.evaluation import baselines, comparison
from pfnrt_train.evaluation.datasets import Dataset, read_folder
from pfnrt_train.evaluation.protocol import Method
from pfnrt_train.recommender.dataset import read_index
from pfnrt_train.recommender.search import BUDGET
