"""A run's tables, as arrays by name."""

from collections.abc import Iterator, Mapping

import h5py

from fastcritic.kernels.compiler.jit import Array
from fastcritic.storage.format import Table
from fastcritic.storage.resources import check_memory

BLOCK_VALUES = 2**18
"""Long columns are read about this many values at a time."""


class Columns(Mapping[str, Array]):
    """Arrays by name, each read when it is asked for. `lazy` has them as HDF5 datasets to slice."""

    def __init__(self, file: h5py.File, table: Table, seeds: int) -> None:
        self.lazy = {field: file[table.group][field] for field in table.dtype.names or ()}
        for column in self.lazy.values():
            if column.size < seeds * (table.width or 0):
                raise KeyError(f"{column.name} has the wrong shape")

    def __getitem__(self, name: str) -> Array:
        column = self.lazy[name]
        if column.size > BLOCK_VALUES:
            check_memory(column.nbytes, f"all of {column.name}", f"slice .lazy[{name!r}] instead")
        return column[()]

    def __contains__(self, name: object) -> bool:
        return name in self.lazy

    def __iter__(self) -> Iterator[str]:
        return iter(self.lazy)

    def __len__(self) -> int:
        return len(self.lazy)


class Trajectory(dict[str, Array]):
    """The columns of one episode. An input's name also gives its part of `observation`."""

    def __init__(self, columns: Mapping[str, Array], inputs: tuple[str, ...]) -> None:
        super().__init__(columns)
        self.inputs = inputs
        """The names along the last axis of `observation`."""

    def __missing__(self, name: str) -> Array:
        if name not in self.inputs:
            raise KeyError(name)
        return self["observation"][..., self.inputs.index(name)]
