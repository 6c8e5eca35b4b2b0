"""Parquet files."""

from collections.abc import Iterator
from dataclasses import replace

from downslope.errors import InputError
from downslope.tables import scan
from downslope.tables.column import Column
from downslope.tables.columnwise import PAGE_BYTES, scan_by_columns
from downslope.tables.limits import check_width
from downslope.tables.part import Part
from downslope.tables.table import Table
from downslope.tables.words import unique_names


class Parquet(Part):
    def open(self) -> None:
        try:
            self._source = (
                f"read_parquet({scan.path_literal(self.path)}, hive_partitioning = false)"
            )
            with scan.connect() as database:
                found = database.sql(f"FROM {self._source}")
                names, types = found.columns, [str(each) for each in found.types]
                ((self.estimated_rows,),) = database.sql(
                    f"SELECT num_rows FROM parquet_file_metadata({scan.path_literal(self.path)})"
                ).fetchall()
        except (scan.ScanError, UnicodeError) as error:
            raise self._damaged(error) from None
        check_width(len(names), self.source)
        # pandas stores its row labels as a column; they are not data.
        kept = [at for at, name in enumerate(names) if not name.startswith("__index_level_")]
        self._types = {at: types[at] for at in kept}
        self.header, self.width = unique_names([names[at] for at in kept]), len(kept)

    def chunks(self, notes: list[str]) -> Iterator[Table]:
        targets, types, done = self.targets(), self._types, 0
        selected = [_sql(f"#{at + 1}", types[at], i in targets) for i, at in enumerate(types)]
        try:
            for batch in self._batches(selected):
                columns = [
                    replace(column, declared="date") if _is_date(kind) else column
                    for column, kind in zip(batch, types.values(), strict=True)
                ]
                yield Table(columns, header=self.header, source=self.source, first_row=done)
                done += len(columns[0])
        except scan.ScanError as error:
            raise self._damaged(error) from None

    def _batches(self, selected: list[list[str]]) -> Iterator[list[Column]]:
        room = self.request.room
        if room and min(PAGE_BYTES * self.width, 4 * self.path.stat().st_size) > room.memory:
            return scan_by_columns(selected, self._source, room)
        return scan.scan(selected, self._source, frugal=bool(room))

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"Cannot read {self.source} as Parquet ({error}). Save it again.")


def _is_date(kind: str) -> bool:
    return kind.startswith(("DATE", "TIMESTAMP")) and not kind.endswith("]")


def _sql(column: str, kind: str, is_target: bool) -> list[str]:
    if _is_date(kind):
        return [f"epoch({column}) / 86400"]
    if kind == "INTERVAL":
        return [f"epoch({column})"]
    is_decimal = kind.startswith("DECIMAL") and kind.endswith(")")
    is_number = is_decimal or kind.endswith(("INT", "INTEGER", "DOUBLE"))
    if is_number or (kind == "BOOLEAN" and not is_target):
        return [f"{column}::DOUBLE"]
    return [column] if kind == "FLOAT" else scan.with_hash(f"{column}::VARCHAR")
