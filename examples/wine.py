"""Classifies scikit-learn's wine table from the command line: even rows train, odd rows test."""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_wine

wine = load_wine()
table = np.column_stack([wine.data, wine.target])
header = ",".join([*wine.feature_names, "cultivar"])

with tempfile.TemporaryDirectory() as folder:
    for name, rows in (("train.csv", table[::2]), ("test.csv", table[1::2])):
        np.savetxt(Path(folder, name), rows, "%g", ",", header=header, comments="")
    command = ["pfnrt", "predict", "train.csv", "test.csv", "--target", "cultivar", *sys.argv[1:]]
    print("$", *command)
    output = subprocess.check_output([sys.executable, "-m", *command], cwd=folder, text=True)

lines = output.splitlines()
predicted = [int(row["prediction"]) for row in csv.DictReader(lines)]
print(*lines[:4], "...", sep="\n")
print(f"Accuracy on {len(predicted)} unseen wines: {np.mean(predicted == wine.target[1::2]):.1%}")
