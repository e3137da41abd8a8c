"""Prints every group of benchmarks as ratios to its first entry, the peer."""

from collections import defaultdict

import numpy as np
import pytest

from bench import workloads
from pfnrt import _runtime
from tests.support.engines import prepare_triton

prepare_triton()
GROUPS = defaultdict(list)


@pytest.fixture
def measure(benchmark):
    """Each round is one call, so that percentiles are those of single calls.

    `note(seconds)` describes the median.
    """

    def measure(group, name, function, rounds, warm=True, note=lambda seconds: ""):
        benchmark.group = group
        result = benchmark.pedantic(
            function, rounds=rounds, warmup_rounds=warm * (1 + rounds // 10)
        )
        if benchmark.stats:
            p50, p99 = np.percentile(benchmark.stats.stats.data, [50, 99])
            benchmark.extra_info.update(name=name, p50=p50, p99=p99, note=note(p50))
            GROUPS[group].append(benchmark.extra_info | {"rounds": rounds})
        return result

    return measure


@pytest.fixture(scope="session")
def paper():
    return workloads.random_model(512, 12, 4)


def duration(seconds):
    unit, scale = next(u for u in (("s", 1), ("ms", 1e3), ("µs", 1e6)) if seconds * u[1] >= 1)
    return f"{seconds * scale:.3g} {unit}"


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    write(f"{_runtime.usable_threads(0)} threads, {_runtime.instruction_set()} kernels")
    for group, entries in GROUPS.items():
        write(f"\n| {group} | p50 | p99 | Speed | |\n| --- | --- | --- | --- | --- |")
        for entry in entries:
            p99 = duration(entry["p99"]) if entry["rounds"] >= 100 else ""
            ratio = entries[0]["p50"] / entry["p50"]
            cells = entry["name"], duration(entry["p50"]), p99, f"{ratio:,.2f}×", entry["note"]
            write(f"| {' | '.join(cells)} |")
