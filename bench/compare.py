"""python -m bench.compare COMMIT: fails if the working tree is slower than that commit."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
BUILDS = ROOT / ".benchmarks" / "builds"
LIMIT = 1.10
# One process can be several percent off for its whole life, by where its memory happens to lie.
PROCESS_PAIRS, ROUNDS = 5, 9


def git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=ROOT)


def install(source, target, *flags):
    print(f"Building {target.name}", file=sys.stderr)
    shutil.rmtree(target, ignore_errors=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.check_call([*pip, "--target", target, *flags, source])
    return target


def build_commit(name):
    commit = git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").decode().strip()
    if not (BUILDS / commit).exists():
        with tempfile.TemporaryDirectory() as source:
            subprocess.run(["tar", "-xC", source], input=git("archive", commit), check=True)
            install(source, BUILDS / "base").rename(BUILDS / commit)
    return BUILDS / commit


def build_tree():
    return install(ROOT, BUILDS / "tree", f"--config-settings=build-dir={BUILDS / 'cmake'}")


@contextmanager
def side(build):
    """-S keeps out the editable install, which would stand in for both builds."""
    paths = os.pathsep.join([str(build), sysconfig.get_path("purelib")])
    with subprocess.Popen(
        [sys.executable, "-S", "-P", ROOT / "bench" / "compare_cases.py"],
        env=os.environ | {"PYTHONPATH": paths},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield process


def answer(process):
    return process.stdout.readline().strip() or sys.exit("A build failed to run the cases")


def seconds(process, case):
    print(case, file=process.stdin, flush=True)
    return float(answer(process))


def measure_pair(base, tree):
    """For each case, the median ratio of neighbouring bursts, which take turns to go first."""
    ratios = defaultdict(list)
    with side(base) as old, side(tree) as new:
        cases, _ = answer(old).split("\t"), answer(new)
        for process in (old, new):  # cores differ, in their load if in nothing else
            os.sched_setaffinity(process.pid, [max(os.sched_getaffinity(0))])
        for turn in range(ROUNDS):
            for case in cases:
                took = {process: seconds(process, case) for process in (old, new)[:: (-1) ** turn]}
                ratios[case].append(took[new] / took[old])
    return {case: np.median(found) for case, found in ratios.items()}


def slower_cases(pairs):
    return [case for case in pairs[0] if np.median([pair[case] for pair in pairs]) > LIMIT]


def main(commit="HEAD"):
    base, tree = build_commit(commit), build_tree()
    pairs = [measure_pair(base, tree) for _ in range(PROCESS_PAIRS)]
    print(f"The working tree's time over that of {commit}: median (lowest, highest)")
    for case in pairs[0]:
        low, middle, high = np.percentile([pair[case] for pair in pairs], [0, 50, 100])
        print(f"{case:24}{middle:.3f} ({low:.3f}, {high:.3f})")
    if slower := slower_cases(pairs):
        sys.exit(f"More than {LIMIT - 1:.0%} slower: {'; '.join(slower)}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except subprocess.CalledProcessError as error:
        sys.exit(str(error))
