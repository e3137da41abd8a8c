"""The counts of requests. Labels are names of models and columns, never text from a request."""

from prometheus_client import CollectorRegistry, Counter, Histogram

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # workers share their counts in the folder that it names
NO_MODEL = ""  # the label of requests for a model that does not exist
TIMES = (1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 3, 10)
SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256, 1024, 10_000)

COUNTS = CollectorRegistry()
REQUESTS = Counter("pfnrt_requests", "Requests for predictions.", ["model"], registry=COUNTS)
ERRORS = Counter("pfnrt_errors", "Requests that failed.", ["model", "status"], registry=COUNTS)
UNSEEN = Counter("pfnrt_unseen_cells", "Unseen categories.", ["model", "column"], registry=COUNTS)
SECONDS = Histogram("pfnrt_request_seconds", "Latency.", ["model"], buckets=TIMES, registry=COUNTS)
ROWS = Histogram("pfnrt_batch_rows", "Rows in a pass.", ["model"], buckets=SIZES, registry=COUNTS)


def count_request(model: str, status: int, seconds: float) -> None:
    REQUESTS.labels(model).inc()
    SECONDS.labels(model).observe(seconds)
    if status >= 400:
        ERRORS.labels(model, status).inc()
