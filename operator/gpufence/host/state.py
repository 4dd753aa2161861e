"""Small JSON files that outlive a restart of the container. Losing one must cost no more than not having it."""

import json
import logging
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)


class StateFolder:
    def __init__(self, path: Path | None) -> None:
        self._path = path

    def save(self, name: str, value: Any) -> None:
        """An empty value removes the file."""
        self.save_text(name, json.dumps(value) if value else "")

    def save_text(self, name: str, text: str) -> None:
        if self._path is None:
            return
        try:
            if text:
                (partial := self._path / ".partial").write_text(text)
                partial.replace(self._path / f"{name}.json")
            else:
                (self._path / f"{name}.json").unlink(missing_ok=True)
        except OSError as error:
            log.warning("not saving %s: %s", name, error)

    def load(self, pattern: str) -> list[Any]:
        found = []
        for file in sorted(self._path.glob(f"{pattern}.json")) if self._path else ():
            try:
                found.append(json.loads(file.read_text()))
            except (OSError, ValueError) as error:
                log.warning("not loading %s: %s", file.name, error)
        return found
