"""One contender for TabPFN-3.5 in a process of its own, which does the job named on each line."""

import sys
from pathlib import Path

from bench.process import print_peak
from bench.workloads import table

ROWS, COLUMNS = 500, 20
CACHED, DEFAULTS = "tabpfn, float32 with its cache", "tabpfn, at its defaults"


def contender(name, checkpoint):
    if name in (CACHED, DEFAULTS):
        from tests.support import tabpfn9

        package = tabpfn9.import_package()
        if name == DEFAULTS:
            return package.TabPFNClassifier(model_path=checkpoint, device="cpu")
        cache = {"fit_mode": "fit_with_cache", "kv_cache_precision": "auto"}
        return tabpfn9.float32_estimator(package, "Classifier", checkpoint, **cache)
    from pfnrt import TabPFNClassifier

    return TabPFNClassifier(Path(checkpoint).with_suffix(""), None, "cpu", *name.split())


def serve(name, checkpoint):
    classifier, (X, y, X_test) = contender(name, checkpoint), table(ROWS, COLUMNS, ROWS)
    jobs = {
        "fit and predict": lambda: classifier.fit(X, y).predict_proba(X_test),
        "one row": lambda: classifier.predict_proba(X_test[:1]),
        "save": lambda: classifier.save(Path(checkpoint).with_suffix(".pfn")),
    }
    for line in sys.stdin:
        jobs[line.strip()]()
        print_peak()
        sys.stdout.flush()


if __name__ == "__main__":
    serve(*sys.argv[1:])
