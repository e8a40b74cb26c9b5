"""Tell when a run would only repeat the last one, so that it can be skipped."""

import hashlib
import json
import time
from collections.abc import Iterable
from pathlib import Path

from analysis.compute.progress import progress
from analysis.io.files import read_json_object, replacing, sha256_of
from analysis.io.result_folder import RESULTS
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
    for file in sorted(Path(__file__).parents[1].rglob("*")):
        if file.suffix in {".py", ".html"}:
            digest.update(file.read_bytes())
    for source in sources:
        digest.update(repr((source.name, source.grouping, source.simulated, list(source.sets))).encode())
        for rdms in source.sets.values():
            digest.update(repr((rdms.stimuli, rdms.labels)).encode())
            digest.update(rdms.values.tobytes())
    return digest.hexdigest()


def changed_results(out: Path) -> list[str]:
    """Return the files of the last analysis in the folder `out` that have since been changed or removed."""
    listed = read_json_object(out / RESULTS.manifest).get("sha256", {})
    present = [out / name for name in listed if (out / name).is_file()]
    hashes = file_hashes(present, out / ".cache" / "output_hashes.json")
    return (
        [name for name, digest in listed.items() if hashes.get(out / name) != digest] if listed else [RESULTS.manifest]
    )
