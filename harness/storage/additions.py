"""Keeping what a user has added to a run file, when extending the run writes that file anew."""

from collections.abc import Iterator

import h5py

# These tie datasets to their axes by addresses, which mean nothing in another file.
_TIES = {"DIMENSION_LIST", "REFERENCE_LIST"}


def keep_additions(old: h5py.File, new: h5py.File) -> None:
    """Copy every attribute, dataset, group and link that only the old file has."""
    copied = [item for whole in _copy_missing(old, new) for item in _datasets(whole)]
    for dataset in copied:
        for name in _TIES & set(dataset.attrs):
            del dataset.attrs[name]
    for dataset in copied:
        for axis, earlier in zip(dataset.dims, old[dataset.name].dims, strict=True):
            for scale in earlier.values():
                if scale.name in new and len(new[scale.name]) == len(scale):
                    axis.attach_scale(new[scale.name])


def _copy_missing(old: h5py.HLObject, new: h5py.HLObject) -> Iterator[h5py.HLObject]:
    for name in old.attrs:
        if name not in new.attrs and name not in _TIES:
            new.attrs.create(name, old.attrs[name], dtype=old.attrs.get_id(name).dtype)
    for name in old if isinstance(old, h5py.Group) else ():
        if not isinstance(link := old.get(name, getlink=True), h5py.HardLink):
            new.setdefault(name, link)
        elif name in new:
            yield from _copy_missing(old[name], new[name])
        else:
            old.copy(name, new)
            yield new[name]


def _datasets(item: h5py.HLObject) -> list[h5py.Dataset]:
    found = [item]
    if isinstance(item, h5py.Group):
        item.visititems(lambda name, member: found.append(member))
    return [each for each in found if isinstance(each, h5py.Dataset)]
