"""Parquet files, through pyarrow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from hsom_ros.common.errors import InputError, import_extra
from hsom_ros.streams.limits import LARGEST_CHUNK, MIB, MOST_COLUMNS
from hsom_ros.streams.tables.cells import Kind
from hsom_ros.streams.tables.cells import kind_of as cell_kind
from hsom_ros.streams.tables.outline import HEAD_LINES, Column, main_kind, too_wide

MAGIC = b"PAR1"
CELLS_A_FRAME = 2**19


class ParquetFile:
    format = "Parquet"

    def __init__(self, path: Path) -> None:
        self.path, self.progress = path, (0, 1)
        self._parquet = import_extra("pyarrow.parquet", "parquet", f"{path} is a Parquet file")
        with self._opened() as file:
            metadata = file.metadata
            if metadata.num_columns > MOST_COLUMNS:
                raise too_wide(path)
            groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
            # Arrays make a row wider than its columns show.
            cells = sum(g.column(i).num_values for g in groups for i in range(g.num_columns))
            self._total, width = metadata.num_rows, cells / max(1, metadata.num_rows)
            if width * 8 > LARGEST_CHUNK:
                raise InputError(f"{path} has rows of over {LARGEST_CHUNK // MIB} MiB, the limit.")
            self._rows_a_frame = int(min(2**14, max(1, CELLS_A_FRAME / max(1, width))))
            if not self._total:
                raise InputError(f"{path} holds no rows.")
            head = next(self._tables(file)).slice(0, HEAD_LINES)
            self.columns = [
                _column(i, *pair)
                for i, pair in enumerate(zip(head.column_names, head.columns, strict=True))
            ]

    def frames(self) -> Iterator[pd.DataFrame]:
        done = 0
        with self._opened() as file:
            for table in self._tables(file):
                frame = pd.DataFrame(
                    {i: column.to_pandas() for i, column in enumerate(table.columns)}
                )
                frame.index += done
                done += len(frame)
                self.progress = done, self._total
                yield frame

    def where(self, row: int) -> str:
        return f"row {row + 1}"

    def _tables(self, file: Any) -> Iterator[Any]:
        """Yield blocks of rows, with a column for each field of a struct."""
        import pyarrow as pa

        for batch in file.iter_batches(self._rows_a_frame, use_threads=False):
            table = pa.Table.from_batches([batch])
            while any(map(pa.types.is_struct, table.schema.types)):
                table = table.flatten()
            for i, kind in enumerate(table.schema.types):
                if pa.types.is_duration(kind):
                    nanoseconds = table.column(i).cast(pa.duration("ns")).cast(pa.int64())
                    table = table.set_column(i, f"{table.column_names[i]} [ns]", nanoseconds)
            yield table

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import pyarrow as pa

        try:
            # Without a buffer, it would read each column of a row group whole.
            with self._parquet.ParquetFile(self.path, buffer_size=2**16, pre_buffer=False) as file:
                yield file
        except (pa.ArrowException, OSError, UnicodeError, StopIteration, OverflowError) as error:
            raise InputError(f"{self.path} cannot be read as Parquet: {error!s:.200}") from None


def _column(place: int, name: str, values: Any) -> Column:
    import pyarrow as pa

    def kind_of(kind: Any) -> Kind:
        is_number = (
            pa.types.is_integer,
            pa.types.is_floating,
            pa.types.is_boolean,
            pa.types.is_decimal,
        )
        if any(test(kind) for test in is_number):
            return "number"
        if pa.types.is_temporal(kind):
            return "moment"
        if (
            pa.types.is_list(kind)
            or pa.types.is_large_list(kind)
            or pa.types.is_fixed_size_list(kind)
        ):
            if pa.types.is_string(kind.value_type) or pa.types.is_large_string(kind.value_type):
                return "texts"
            return "numbers" if kind_of(kind.value_type) == "number" else "other"
        is_text = pa.types.is_string, pa.types.is_large_string, pa.types.is_dictionary
        return "text" if any(test(kind) for test in is_text) else "other"

    kind = kind_of(values.type)
    cells = ["" if v is None else str(v) for v in values.to_pylist()] if kind != "other" else []
    if kind == "text" and main_kind([cell_kind(cell) for cell in cells]) == "moment":
        kind = "moment"
    return Column(place, name or f"column {place + 1}", "", kind, ".", "", cells)
