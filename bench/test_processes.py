"""Start-up, peak memory and growth, each in a fresh process."""

import pytest
from catboost import CatBoostClassifier

from bench.workloads import table, write_table
from pfnrt import TabPFNClassifier

CONTENDERS = ["reference", "torch", "onnxruntime", "native"]


@pytest.mark.parametrize("name", [*CONTENDERS, "native, compact", "onnxruntime, compact"])
def test_start_up(measure_process, paper, name):
    engine, _, model = name.partition(", ")
    job = ("classify", engine, paper.base_path, model or paper.folder, 20)
    measure_process("Start-up: a whole process, 20 + 20 rows", name, *job, rounds=2)


@pytest.mark.parametrize("rows", [100_000, 1_000_000])
def test_more_test_rows(measure_process, tmp_path, rows):
    files = write_table(tmp_path / "train.csv", 500), write_table(tmp_path / "test.csv", rows)
    job = ("predict", *files, "-t", "label", "-o", tmp_path / "out.csv")
    measure_process("pfnrt predict, 500 training rows", f"{rows:,} rows", "cli", *job)


@pytest.mark.parametrize("weights", [None, "included", "linked"])
def test_many_small_fits(measure_process, tmp_path, weights):
    """Only weights are shared between fits, so one file stands for 200."""
    (X, y, _), path = table(200, 10, 1), str(tmp_path / "fit")
    if weights:
        TabPFNClassifier().fit(X, y).save(path, weights=weights)
    else:
        CatBoostClassifier(verbose=0, allow_writing_files=False).fit(X, y).save_model(path)
    name = f"pfnrt, weights {weights}" if weights else "CatBoost"
    label = f"{name}: a file of {(tmp_path / 'fit').stat().st_size / 1e3:,.0f} kB"
    measure_process("200 loaded fits of 200 rows: a whole process", label, "hold", name, path, 200)
