"""Many runs at once, on this machine's cores or a Dask cluster: `ranking` and `sweep`."""
