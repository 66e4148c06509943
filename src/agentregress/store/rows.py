"""Rows that are ready for the store. Making them needs no connection, so any process can."""

import io
from collections.abc import Sequence
from typing import Any


class Rows(dict[str, Sequence[Any]]):
    """Columns by name; no columns if there are no rows. Between processes they travel as Parquet."""

    @classmethod
    def of(cls, records: Sequence[dict[str, Any]]) -> "Rows":
        return cls({name: [record[name] for record in records] for name in records[0]} if records else {})

    @classmethod
    def joined(cls, parts: Sequence["Rows"], distinct: Sequence[str] = ()) -> "Rows":
        """One after another. Of the rows that agree in the columns `distinct`, only the first is kept."""
        if len(parts := [part for part in parts if part]) < 2:
            return parts[0] if parts else cls()
        from agentregress.frames import pl

        frame = pl.concat([pl.DataFrame(dict(part), strict=False) for part in parts], how="vertical_relaxed")
        columns: dict[str, Any] = (
            frame.unique(distinct, maintain_order=True) if distinct else frame
        ).to_dict()
        return cls(columns)

    def taking(self, places: Sequence[int]) -> "Rows":
        """Only the rows at these places, which are in rising order."""
        if not places:
            return Rows()
        if len(places) == len(next(iter(self.values()))):
            return self
        listed = {name: list(column) for name, column in self.items()}
        return Rows({name: [column[place] for place in places] for name, column in listed.items()})

    def __reduce__(self) -> tuple[Any, ...]:
        from agentregress.frames import pl

        if not self:
            return Rows, ()
        pl.DataFrame(dict(self), strict=False).write_parquet(file := io.BytesIO(), compression="lz4")
        return _from_parquet, (file.getvalue(),)


def _from_parquet(data: bytes) -> Rows:
    from agentregress.frames import pl

    columns: dict[str, Any] = pl.read_parquet(data).to_dict()
    return Rows(columns)
