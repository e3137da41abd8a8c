"""GET /metrics: the counts of all the workers, and the state of each model."""

import asyncio
import os
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.requests import Request
from starlette.responses import Response

from pfnrt.server.catalogue import Catalogue
from pfnrt.server.metrics import COUNTS, NO_MODEL, SHARED_FOLDER


@dataclass
class Scrape:
    catalogue: Catalogue

    def collect(self) -> Iterator[Metric]:
        models, errors = self.catalogue.models.copy(), self.catalogue.errors.copy()
        counts = MultiProcessCollector(None) if SHARED_FOLDER in os.environ else COUNTS
        labels = {NO_MODEL, *models}  # so the series of a removed model end
        for family in counts.collect():
            family.samples = [s for s in family.samples if s.labels.get("model") in labels]
            yield family

        failed = Gauge("pfnrt_model_load_failed", "1 if its file does not open.", labels=["model"])
        for name in {*models, *errors}:
            failed.add_metric([name], name in errors)
        served = Gauge("pfnrt_model_info", "The file in service.", labels=["model", "sha256"])
        drift = {
            figure: Gauge(f"pfnrt_drift_{figure}", "As in drift().", labels=["model", "column"])
            for figure in ("moved", "distance", "recent_distance")
        }
        for name, model in models.items():
            served.add_metric([name, model.sha256], 1)
            report = model.drift.report() if model.info["has_summary"] else {}
            for column, figures in report.items():
                for figure, gauge in drift.items():
                    gauge.add_metric([name, column], float(figures[figure] or 0))
        yield from (failed, served, *drift.values())


async def scrape(catalogue: Catalogue, request: Request) -> Response:
    text = await asyncio.to_thread(generate_latest, Scrape(catalogue))
    return Response(text, media_type="text/plain; version=0.0.4")
