"""Ingest files in parallel: workers read a partition each, and one writer saves them in order."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from agentregress.config.sources import FilesSource
from agentregress.conversations.model import Rejected
from agentregress.engines import ClusterError
from agentregress.errors import InputError
from agentregress.pipelines.file_intake import FileReader, read_noting, size_of
from agentregress.pipelines.intake import Batch, EncodedBatch, Intake
from agentregress.store.watermarks import FileContents

# Small files share a partition. Only `span_chunks` splits a file.
PARTITION_BYTES = 32 << 20
PARTITION_FILES = 5000


class _File(NamedTuple):
    path: Path
    size: int
    contents: FileContents  # filled in by the worker


class _Partition(NamedTuple):
    files: list[_File]
    settings: FilesSource
    is_on_cluster: bool


class PartitionReader(FileReader):
    """Gives the store what `FileReader` would. Spans are stitched afterwards, so a session may span files."""

    def read_all(self, intake: Intake, paths: Sequence[Path]) -> list[FileContents]:
        read: list[FileContents] = []
        is_cluster = intake.engine.is_cluster
        for is_for_workers, group in groupby(paths, lambda path: self._is_for_workers(path, is_cluster)):
            run = list(group)
            if not is_for_workers or not (is_cluster or _are_worth_workers(run)):
                read += super().read_all(intake, run)
                continue
            for encoded, ended in intake.engine.run(_read, self._partitions(run, is_cluster)):
                intake.add_encoded(encoded)
                # Only now that their last rows are in may the files count as read.
                for path, size, file in ended:
                    intake.advance_bytes(size)
                    intake.rejected += file.rejected
                    self._remember(intake, file, path)
                    read.append(file)
        return read

    def _is_for_workers(self, path: Path, is_cluster: bool) -> bool:
        """Not stdin or a pipe, which only this process can read, nor a file that is skipped.

        A worker on this machine hands back all of a partition at once, so it gets only small files.
        """
        file = self._blank(path)
        fits = is_cluster or _unpacked_size(path) < PARTITION_BYTES
        return bool(file.fingerprint) and file.path not in self._unchanged and fits

    def _partitions(self, paths: Iterable[Path], is_cluster: bool) -> Iterator[_Partition]:
        files, held = list[_File](), 0
        for path in paths:
            if not path.exists():
                raise InputError(f"{path}: was removed during this run. Run it again.")
            files.append(_File(path, size_of(path), self._blank(path)))
            held += _unpacked_size(path)
            if held >= PARTITION_BYTES or len(files) >= PARTITION_FILES:
                yield _Partition(files, self._settings, is_cluster)
                files, held = [], 0
        if files:
            yield _Partition(files, self._settings, is_cluster)


def _read(partition: _Partition) -> Iterator[tuple[EncodedBatch, list[_File]]]:
    """On a worker. With each batch come the files that have ended in it."""
    batch, ended = Batch(), list[_File]()
    for path, size, file in partition.files:
        if partition.is_on_cluster and (size_of(path) != size or not path.exists()):
            raise ClusterError(
                f"{path}: a worker finds no such file, or one of another size. "
                "Every node must see it at the same path, and nothing may be writing to it."
            )
        for item in read_noting(path, partition.settings, file):
            if not isinstance(item, Rejected):
                batch.add(item, str(path))
            if batch.is_full:
                yield batch.encode(), ended
                batch, ended = Batch(), []
        ended.append(_File(path, size, file))
    yield batch.encode(), ended


def _are_worth_workers(paths: Sequence[Path]) -> bool:
    return sum(map(_unpacked_size, paths)) > 4 * PARTITION_BYTES


def _unpacked_size(path: Path) -> int:
    """A guess, for a compressed file."""
    return size_of(path) * (10 if path.suffix in (".gz", ".parquet") else 1)
