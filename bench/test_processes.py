"""Start-up, peak memory and growth, each in a fresh process."""

import pytest

from bench.workloads import write_table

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
