"""Write several files so that all of them change, or none.

They are staged in a hidden folder within their own, and a rename of that commits them. If the process dies
while they are being moved into place, whoever next reads or writes the folder finishes the move.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from agentregress.errors import InputError
from agentregress.files.disk import write_atomically

_STAGED, _COMMITTED = ".agentregress-staged", ".agentregress-committed"


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Lock a folder of tests against other processes. The lock file is kept outside it."""
    from tempfile import gettempdir

    from filelock import FileLock

    name = sha256(bytes(folder.resolve()) + bytes(Path.home())).hexdigest()[:24]
    path = Path(gettempdir()) / f"agentregress-{name}.lock"
    with FileLock(path):
        try:
            yield
        finally:
            # Only while it is held: filelock makes whoever waited for a deleted file start again. Windows
            # refuses, but there filelock deletes it on release.
            with suppress(OSError):
                path.unlink()


def write_together(folders: dict[Path, dict[Path, str]]) -> None:
    """For each folder, the content by relative path. Call it as the `sole_writer` of each.

    No folder is committed until all are staged, so a full disk or a missing permission changes none.
    """
    try:
        for folder, files in folders.items():
            finish_writing(folder)
            shutil.rmtree(folder / _STAGED, ignore_errors=True)
            for path, content in files.items():
                write_atomically(folder / _STAGED / path, content)
        for folder in (folder for folder, files in folders.items() if files):
            (folder / _STAGED).rename(folder / _COMMITTED)
    finally:
        for folder in folders:
            shutil.rmtree(folder / _STAGED, ignore_errors=True)
    for folder in folders:
        finish_writing(folder)


def finish_writing(folder: Path) -> None:
    committed = folder / _COMMITTED
    if not committed.is_dir() or committed.is_symlink():
        return
    try:
        for file in sorted(path for path in committed.rglob("*") if path.is_file()):
            with suppress(FileNotFoundError):  # another process is finishing too
                file.replace(folder / file.relative_to(committed))
    except OSError as error:
        raise InputError(
            f"{folder}: cannot finish an import: {error}. Mend that, and run this again."
        ) from None
    shutil.rmtree(committed, ignore_errors=True)
