"""Prints every group of benchmarks as ratios to its first entry, the peer."""

import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest

from bench import publish, workloads
from tests.support.engines import prepare_triton

prepare_triton()
RESULTS = defaultdict(lambda: defaultdict(list))  # by file, then by group


def pytest_addoption(parser):
    parser.addoption("--write-docs", action="store_true", help="Update the tables in docs/.")


@pytest.fixture
def measure(benchmark, request):
    """Each round is one call, so that percentiles are those of single calls.

    `note(seconds)` describes the median. A function that `times_itself` makes many calls, and
    returns each one's seconds.
    """

    def measure(
        group, name, function, rounds, warm=True, note=lambda seconds: "", times_itself=False
    ):
        benchmark.group = group
        result = benchmark.pedantic(
            function, rounds=rounds, warmup_rounds=warm * (1 + rounds // 10)
        )
        if benchmark.stats:
            calls = result if times_itself else benchmark.stats.stats.data
            p50, p99 = np.percentile(calls, [50, 99])
            benchmark.extra_info.update(name=name, p50=p50, p99=p99, note=note(p50))
            RESULTS[request.path.name][group].append(benchmark.extra_info | {"rounds": len(calls)})
        return result

    return measure


@pytest.fixture
def measure_process(measure):
    """Runs a job of bench/process.py, and notes its peak memory."""

    def measure_process(group, name, *arguments, rounds=1):
        command, peaks = [sys.executable, "-m", "bench.process", *map(str, arguments)], []
        run = lambda: peaks.append(subprocess.check_output(command, text=True).strip())  # noqa: E731
        measure(group, name, run, rounds, warm=False, note=lambda _: peaks[-1])

    return measure_process


@pytest.fixture(scope="session")
def paper():
    return workloads.random_model(512, 12, 4)


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, exitstatus, config):
    for groups in RESULTS.values():
        terminalreporter.write_line(f"\n{publish.section(groups)}")
    if config.getoption("--write-docs") and exitstatus == 0:
        publish.write_docs(RESULTS)
