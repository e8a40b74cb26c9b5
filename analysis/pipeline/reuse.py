"""Tell when a run would only repeat the last one, so that it can be skipped."""

import hashlib
import json
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from analysis.compute.progress import progress
from analysis.io.files import read_json_object, replacing, sha256_of
from analysis.pipeline.sources import Source

SETTLED_SECONDS = 2  # a file system may give two writes this close together the same time


def _write_json(content: object, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, default=str))


def file_hashes(paths: Iterable[Path], memory: Path) -> dict[Path, str]:
    """Return each file's SHA-256. A file is read again only if its size, its inode or either of its times changed."""
    earlier, kept, hashes = read_json_object(memory), {}, {}
    for path in progress(list(dict.fromkeys(paths)), "Hashing files", delay=2):
        status, now = path.stat(), time.time()
        key = f"{path.resolve()} {status.st_size} {status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"
        hashes[path] = earlier.get(key) or sha256_of(path)
        if now - max(status.st_mtime, status.st_ctime) > SETTLED_SECONDS:
            kept[key] = hashes[path]
    if kept != earlier:
        _write_json(kept, memory)
    return hashes


def fingerprint(facts: object, sources: Iterable[Source]) -> str:
    """Digest all that results depend on: the `facts` about the inputs, the sources' RDMs, and this package's code."""
    digest = hashlib.sha256(json.dumps(facts, default=str).encode())
    for file in sorted(Path(__file__).parent.rglob("*")):
        if file.suffix in {".py", ".html"}:
            digest.update(file.read_bytes())
    for source in sources:
        digest.update(repr((source.name, source.grouping, source.simulated, list(source.sets))).encode())
        for rdms in source.sets.values():
            digest.update(repr((rdms.stimuli, rdms.labels)).encode())
            digest.update(rdms.values.tobytes())
    return digest.hexdigest()


def remember(out: Path, key: str, files: dict[str, str], summary: dict[str, Any]) -> None:
    _write_json({"key": key, "files": files, "summary": summary}, out / ".cache" / "last_run.json")


def recall(out: Path, key: str) -> dict[str, Any] | None:
    """Return the last run's summary, if it had this fingerprint and every file that it wrote is as it left it."""
    last = read_json_object(out / ".cache" / "last_run.json")
    if last.get("key") != key:
        return None
    files = {out / name: digest for name, digest in last["files"].items()}
    whole = all(path.is_file() for path in files) and file_hashes(files, out / ".cache" / "output_hashes.json") == files
    return last["summary"] if whole else None
