"""Tables from files as people save them.

A format (delimited, workbook, parquet) finds the table and hands out raw cells in chunks. `Table` types those cells,
the same way for every format and whether or not the caller keeps the chunks.
"""

from .columns import tidy
from .settings import Settings
from .table import FileTable, gathered, open_table

__all__ = ["Settings", "FileTable", "gathered", "open_table", "tidy"]
