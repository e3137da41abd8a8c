"""One job in a fresh process, which ends by printing its peak memory."""

import atexit
import re
import sys
from pathlib import Path

from bench.workloads import RandomModel, contender, tabicl_contender, table


def print_peak():
    """Not getrusage, whose figure a child inherits from its parent."""
    kibibytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    print(f"peak {int(kibibytes) * 1024 / 1e6:,.0f} MB")


def classify(name, base_path, folder, rows):
    X, y, X_test = table(int(rows), 60, int(rows))
    contender(name, RandomModel(Path(base_path), folder), 4).fit(X, y).predict_proba(X_test)


def classify_with_tabicl(name, checkpoint, members, rows, test_rows):
    X, y, X_test = table(int(rows), 20, int(test_rows))
    tabicl_contender(name, checkpoint, int(members)).fit(X, y).predict_proba(X_test)


def hold_fits(name, path, count):
    if name == "CatBoost":
        from catboost import CatBoostClassifier

        fits = [CatBoostClassifier().load_model(path) for _ in range(int(count))]
    else:
        import pfnrt

        fits = [pfnrt.load(path) for _ in range(int(count))]
    *_, X_test = table(200, 10, 1)
    for fit in fits:
        fit.predict_proba(X_test)


JOBS = {"classify": classify, "tabicl": classify_with_tabicl, "hold": hold_fits}

if __name__ == "__main__":
    atexit.register(print_peak)
    if job := JOBS.get(sys.argv.pop(1)):
        job(*sys.argv[1:])
    else:
        from pfnrt.cli import main

        main()
