# Every worker of a running Dask scheduler. Set cluster.address or cluster.scheduler_file.
backend: dask
