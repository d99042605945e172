# SPDX-License-Identifier: GPL-2.0
"""What an unfinished run has passed, so that the next one goes on from there.

It holds only while no file of the checkout changes.
"""

import hashlib
import json
import subprocess
from pathlib import Path


def fingerprint(top: Path) -> str:
    names = subprocess.run(
        ["git", "-C", top, "ls-files", "-z", "--cached", "--others",
         "--exclude-standard"], check=True, capture_output=True).stdout
    digest = hashlib.sha256()
    for name in sorted(names.split(b"\0")):
        path = top / name.decode()
        if path.is_file():
            digest.update(name + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


class Journal:
    """Without a path, it remembers nothing."""

    def __init__(self, path: Path | None, top: Path) -> None:
        self.path = path
        self.files = fingerprint(top) if path else ""
        self.passed: dict[str, dict[str, int]] = {}
        if path and path.exists():
            self.passed = json.loads(path.read_text()).get(self.files, {})

    def record(self, title: str, counts: dict[str, int]) -> None:
        if self.path:
            self.passed[title] = counts
            self.path.parent.mkdir(parents=True, exist_ok=True)
            draft = self.path.with_suffix(".new")
            draft.write_text(json.dumps({self.files: self.passed}))
            draft.replace(self.path)

    def close(self) -> None:
        if self.path:
            self.path.unlink(missing_ok=True)
