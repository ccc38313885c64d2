"""Run files: the journal that training writes, its merging into HDF5, reading and resuming."""
