"""The report's tables, as records. "After" is the challenger, even if the plan was kept."""

import bisect
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from fastcritic.improving.choosing import Record
from fastcritic.improving.findings import Improvement
from fastcritic.improving.observations import Service, mean_service, mean_signals

Rows = list[dict[str, Any]]

# The Highway Capacity Manual's longest mean delay at a signal for levels A to E.
_LEVELS = 10, 20, 35, 55, 80
# A smaller rise in the mean delay, in seconds or as a share, is not counted as a loss.
_LEAST_LOSS, _LEAST_LOST_SHARE = 2.0, 0.1


def level_of_service(delay: float) -> str:
    return "" if math.isnan(delay) else "ABCDEF"[bisect.bisect_left(_LEVELS, delay)]


def junction_rows(found: Improvement) -> Rows:
    after = found.challenger or found.plan
    before, later = mean_signals(found.plan.observations), mean_signals(after.observations)
    controlled = set(after.method.controlled)
    return [
        {"signal": name, "control": after.method.name if name in controlled else "plan"}
        | _compared(before[name], later[name])
        for name in before
    ]


def movement_rows(found: Improvement) -> Rows:
    before, after = _mean_movements(found.plan), _mean_movements(found.challenger or found.plan)
    return [
        dict(zip(("signal", "from", "to"), names, strict=True)) | _compared(own, after[names])
        for names, own in before.items()
        if own.vehicles or after[names].vehicles
    ]


TABLES: dict[str, Callable[[Improvement], Rows]] = {
    "methods": Improvement.methods,
    "junctions": junction_rows,
    "movements": movement_rows,
}


def _mean_movements(record: Record) -> dict[tuple[str, str, str], Service]:
    services = defaultdict(list)
    for seen in record.observations:
        for movement in seen.movements:
            services[movement[:3]].append(movement.service)
    return {names: mean_service(own) for names, own in services.items()}


def _compared(before: Service, after: Service) -> dict[str, Any]:
    figures = {"before": _figures(before), "after": _figures(after)}
    row = {f"{name}_{when}": figures[when][name] for name in figures["before"] for when in figures}
    rise = after.mean_delay - before.mean_delay
    return row | {"lost": rise > max(_LEAST_LOSS, _LEAST_LOST_SHARE * before.mean_delay)}


def _figures(service: Service) -> dict[str, Any]:
    numbers = {
        "vehicles": service.vehicles,
        "delay": service.mean_delay,
        "stops": service.stops / service.vehicles if service.vehicles >= 1 else math.nan,
        "queue": service.queue,
        "longest_queue": service.longest_queue,
    }
    known = {
        name: None if math.isnan(value) else round(value, 2) for name, value in numbers.items()
    }
    return known | {"level": level_of_service(service.mean_delay)}
