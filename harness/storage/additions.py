"""Keeping what a user has added to a run file, when extending the run writes that file anew."""

from collections.abc import Iterator

import h5py

from fastcritic.storage.format import BEST

# These tie datasets to their axes by addresses, which mean nothing in another file.
_TIES = {"DIMENSION_LIST", "REFERENCE_LIST"}

_Pair = tuple[h5py.HLObject, h5py.HLObject]
"""Something in the old file, and its copy."""


def keep_additions(old: h5py.File, new: h5py.File) -> None:
    """Copy every attribute, dataset, group and link that only the old file has."""
    copied = [
        pair
        for whole in _copy_missing(old, new)
        for pair in zip(*map(_datasets, whole), strict=True)
    ]
    for _, dataset in copied:
        for name in _TIES & set(dataset.attrs):
            del dataset.attrs[name]
    for original, dataset in copied:
        for axis, earlier in zip(dataset.dims, original.dims, strict=True):
            for scale in earlier.values():
                if scale.name in new and len(new[scale.name]) == len(scale):
                    axis.attach_scale(new[scale.name])


def _copy_missing(old: h5py.HLObject, new: h5py.HLObject) -> Iterator[_Pair]:
    for name in old.attrs:
        if name not in new.attrs and name not in _TIES:
            new.attrs.create(name, old.attrs[name], dtype=old.attrs.get_id(name).dtype)
    for name in old if isinstance(old, h5py.Group) else ():
        if not isinstance(link := old.get(name, getlink=True), h5py.HardLink):
            new.setdefault(name, link)
        elif name in new and type(old[name]) is type(new[name]):
            yield from _copy_missing(old[name], new[name])
        elif f"{old[name].name}/" != f"/{BEST}" or f"{BEST}offsets" not in old:  # Ours may go.
            place = f"{name}_yours" if name in new else name
            old.copy(name, new, place)
            yield old[name], new[place]


def _datasets(item: h5py.HLObject) -> list[h5py.Dataset]:
    found = [item]
    if isinstance(item, h5py.Group):
        item.visititems(lambda name, member: found.append(member))
    return [each for each in found if isinstance(each, h5py.Dataset)]
