"""Ingest files in parallel: workers read a partition each, and one writer saves them in order."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from agentregress.conversations.mapping import FieldMapping
from agentregress.conversations.model import Rejected
from agentregress.engines import ClusterError
from agentregress.errors import InputError
from agentregress.pipelines.file_intake import FileReader, read_noting
from agentregress.pipelines.intake import Batch, EncodedBatch, Intake
from agentregress.store.watermarks import FileContents

# Small files share a partition. A file is never split: what a record means can depend on the ones before it.
PARTITION_BYTES = 32 << 20
PARTITION_FILES = 5000


class _File(NamedTuple):
    path: Path
    size: int
    contents: FileContents  # filled in by the worker


class _Partition(NamedTuple):
    files: list[_File]
    mapping: FieldMapping | None


class PartitionReader(FileReader):
    """Gives the store what `FileReader` would. Spans are stitched afterwards, so a session may span files."""

    def read_all(self, intake: Intake, paths: Sequence[Path]) -> list[FileContents]:
        read: list[FileContents] = []
        for is_for_workers, run in groupby(paths, self._is_for_workers):
            if not is_for_workers:
                read += super().read_all(intake, list(run))
                continue
            for encoded, ended in intake.engine.run(_read, self._partitions(run)):
                intake.add_encoded(encoded)
                # Only now that their last rows are in may the files count as read.
                for path, _, file in ended:
                    intake.rejected += file.rejected
                    self._remember(intake, file, path)
                    read.append(file)
        return read

    def _is_for_workers(self, path: Path) -> bool:
        """Not stdin or a pipe, which only this process can read, nor a file that is skipped."""
        file = self._blank(path)
        return bool(file.fingerprint) and file.path not in self._unchanged

    def _partitions(self, paths: Iterable[Path]) -> Iterator[_Partition]:
        files, held = list[_File](), 0
        for path in paths:
            if (size := _size(path)) is None:
                raise InputError(f"{path}: was removed during this run. Run it again.")
            files.append(_File(path, size, self._blank(path)))
            held += size
            if held >= PARTITION_BYTES or len(files) >= PARTITION_FILES:
                yield _Partition(files, self._mapping)
                files, held = [], 0
        if files:
            yield _Partition(files, self._mapping)


def _read(partition: _Partition) -> Iterator[tuple[EncodedBatch, list[_File]]]:
    """On a worker. With each batch come the files that have ended in it."""
    batch, ended = Batch(), list[_File]()
    for path, size, file in partition.files:
        if _size(path) != size:
            raise ClusterError(
                f"{path}: a worker finds no such file, or one of another size. "
                "Every node must see it at the same path, and nothing may be writing to it."
            )
        for item in read_noting(path, partition.mapping, file):
            if not isinstance(item, Rejected):
                batch.add(item, str(path))
            if batch.is_full:
                yield batch.encode(), ended
                batch, ended = Batch(), []
        ended.append(_File(path, size, file))
    yield batch.encode(), ended


def _size(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None
