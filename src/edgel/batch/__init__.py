"""One task over many frames: in order, in bounded memory, resumable, on threads or a Dask cluster."""
