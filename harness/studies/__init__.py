"""Studies: many settings and seeds, on threads or Dask, with a report."""
