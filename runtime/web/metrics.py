"""Prometheus metrics. They hold no names."""

from collections.abc import Iterator
from contextlib import suppress

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ...engines.errors import PalmEdgeError
from .status import Status

QUANTILES = ("0.5", "0.95", "0.99")


class Metrics(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        latency, health = status.pipeline.latency, status.health()
        yield GaugeMetricFamily("palm_edge_healthy", "1 while the health check passes.", health["healthy"])
        yield GaugeMetricFamily("palm_edge_budget_seconds", "The latency budget.", latency.budget_ms / 1000)
        outage = bool(health["gallery_outage"])
        yield GaugeMetricFamily("palm_edge_gallery_outage", "1 while its server cannot be reached.", outage)
        with suppress(PalmEdgeError):
            yield GaugeMetricFamily("palm_edge_people", "People enrolled.", status.people_count())
        for name, meaning, count in (
            ("frames", "Frames read.", latency.frames),
            ("dropped_frames", "Frames shed unread.", latency.dropped),
            ("late_frames", "Frames that missed the budget.", latency.missed),
            ("errors", "Frames lost to an error.", latency.errors),
            ("undelivered_events", "Events that a sink did not get.", latency.undelivered),
        ):
            yield CounterMetricFamily(f"palm_edge_{name}", meaning, count)

        decisions = CounterMetricFamily("palm_edge_decisions", "Presentations.", labels=("event", "reason"))
        for labels, count in ({("match", ""): 0} | status.counts.copy()).items():
            decisions.add_metric(labels, count)
        stages = GaugeMetricFamily("palm_edge_stage_seconds", "Recent latency.", labels=("stage", "quantile"))
        for stage, values in latency.percentiles().items():
            for quantile, ms in zip(QUANTILES, values, strict=True):
                stages.add_metric((stage, quantile), ms / 1000)
        receivers = GaugeMetricFamily("palm_edge_receiver_up", "0 after a failed attempt.", labels=("sink",))
        for kind, fault in health["receivers"].items():
            receivers.add_metric((kind,), not fault)
        yield from (decisions, stages, receivers)
