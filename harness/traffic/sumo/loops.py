"""Counting SUMO's vehicles over the stop lines, for signals that sense by loops alone."""

from collections.abc import Mapping

from fastcritic.kernels.compiler.jit import Array
from fastcritic.traffic.sumo.detectors import Ask


class StopLines:
    """It follows the vehicles, since a running SUMO takes no new detector."""

    def __init__(self, ask: Ask, groups: Mapping[str, int]) -> None:
        """`groups` has each watched lane's."""
        self._ask, self._heading = ask, dict[str, tuple[str, int]]()
        """By vehicle: the road that ends at its next stop line, and its group there."""
        signals = ask("call", "trafficlight.getIDList")
        self._lines = {
            (signal, letter): (lane.rpartition("_")[0], groups[lane])
            for signal, links in ask("each", "trafficlight.getControlledLinks", signals).items()
            for letter, own in enumerate(links)
            for lane, *_ in own
            if lane in groups
        }

    def count(self, groups: Array) -> None:
        """Add the vehicles that have crossed since the last time to their groups' `departed`."""
        ahead = self._ask("each", "vehicle.getNextTLS", self._ask("call", "vehicle.getIDList"))
        lines = {name: self._lines.get(own[0][:2]) for name, own in ahead.items() if own}
        heading = {name: line for name, line in lines.items() if line}
        for name, (road, group) in self._heading.items():
            groups["departed"][group] += heading.get(name, ("",))[0] != road
        self._heading = heading
