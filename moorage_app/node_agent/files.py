"""The node's settings files, changed so that the old ones can always be put back."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from moorage.errors import MoorageError

# The files as they were before an apply. It outlives a crash or a reboot in the middle of one.
_BACKUP = "var/lib/moorage/previous-files.json"

Texts = Mapping[str, str | None]


class NodeFiles:
    """Paths are relative to the root. A text of None is a file that does not exist."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def read(self, name: str) -> str | None:
        try:
            return self._path(name).read_bytes().decode(errors="surrogateescape")
        except FileNotFoundError:
            return None

    def match(self, texts: Texts) -> bool:
        unchanged = all(self.read(name) == text for name, text in texts.items())
        return unchanged and self.read(_BACKUP) is None

    def replace(self, texts: Texts) -> None:
        """To be followed by `keep` or `restore`."""
        previous = {name: self.read(name) for name in texts} | self._backup()
        self._write({_BACKUP: json.dumps(previous), **texts})

    def keep(self) -> None:
        self._write({_BACKUP: None})

    def restore(self) -> None:
        self._write({**self._backup(), _BACKUP: None})

    def _backup(self) -> dict[str, str | None]:
        try:
            return dict(json.loads(self.read(_BACKUP) or "{}"))
        except (TypeError, ValueError) as error:
            raise MoorageError(f"/{_BACKUP} is damaged; delete it: {error}") from error

    def _write(self, texts: Texts) -> None:
        for name, text in texts.items():
            if text is None:
                self._path(name).unlink(missing_ok=True)
            elif text != self.read(name):
                _write_whole(self._path(name), text.encode(errors="surrogateescape"))

    def _path(self, name: str) -> Path:
        path = (self.root / name).resolve()
        if not path.is_relative_to(self.root):
            raise MoorageError(f"/{name} is a link that leads out of {self.root}")
        return path


def _write_whole(path: Path, content: bytes) -> None:
    """A reader, or a machine that loses power, sees the old file or the new and never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    with draft.open("wb") as file:
        # Docker's settings, and so the backup, may hold a proxy's password.
        draft.chmod(0o600)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if path.exists():
        shutil.copymode(path, draft)
    draft.replace(path)
