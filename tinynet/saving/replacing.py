"""Replace a file atomically, so that a failure or a kill leaves the old one whole."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A temporary file to write to, which replaces `path` if the block raises no error."""
    old = path.stat() if os.path.exists(path) else None
    if old and not stat.S_ISREG(old.st_mode):
        raise OSError(f"cannot save to {path}: it is a folder, pipe or device; name a plain file")
    if old and not os.access(path, os.W_OK):  # a rename would replace it regardless
        raise PermissionError(f"cannot save to {path}: it is read-only")
    target = Path(os.path.realpath(path))  # so that a symbolic link stays one
    if target.is_symlink():
        raise OSError(f"cannot save to {path}: its links go round in a loop")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: its folder does not exist")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"cannot save to {path}: its folder is read-only")
    draft = target.with_name(f".tinynet-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if old:
                _copy_permissions(old, draft)  # first, so that a private model is never exposed
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(old: os.stat_result, draft: Path) -> None:
    if sys.platform != "win32":
        with suppress(OSError):  # only root may give a file to another owner
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    draft.chmod(stat.S_IMODE(old.st_mode))
