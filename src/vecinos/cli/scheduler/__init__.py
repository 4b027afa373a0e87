"""`classify` and `cluster` with --scheduler, on a folder of Parquet files that Dask's workers read.

A sample of the rows goes down the usual path, which settles the columns, the distance and k. The
workers then scale, learn from and answer every row, and only totals come back.
"""

from importlib import import_module

from vecinos.runtime.errors import InputError

try:
    import_module("vecinos.distributed")
except ImportError as error:
    raise InputError("--scheduler needs Dask: install the extra 'distributed'") from error
