"""Tell when a run would only repeat the last one, so that it can be skipped."""

import json
from collections.abc import Iterable
from pathlib import Path

from analysis.compute.digests import digest_of, file_digests, package_digest
from analysis.compute.files import read_json_object
from analysis.io.result_folder import RESULTS
from analysis.pipeline.sources import Source


def fingerprint(facts: object, sources: Iterable[Source]) -> str:
    """Digest all that an analysis's results depend on.

    Parameters
    ----------
    facts : object
        The settings and the digests of the input files, as the provenance holds them.
    sources : iterable of Source
        Their RDMs count, since a server's answers come from no file.

    Returns
    -------
    str
        It also follows all of this package's code, which draws the report too.
    """
    return digest_of(package_digest(), json.dumps(facts, default=str), [_contents(source) for source in sources])


def _contents(source: Source) -> list[object]:
    sets = {
        name: (rdms.stimuli, rdms.labels, type(rdms).__name__, rdms.contents()) for name, rdms in source.sets.items()
    }
    return [source.name, source.grouping, source.simulated, sets]


def changed_results(out: Path) -> list[str]:
    """Return the files of the last analysis in the folder `out` that have since been changed or removed."""
    written = read_json_object(out / RESULTS.manifest).get("sha256", {})
    if not written:
        return [RESULTS.manifest]
    present = [out / name for name in written if (out / name).is_file()]
    digests = file_digests(present, out / ".cache" / "output_hashes.json")
    return [name for name, digest in written.items() if digests.get(out / name) != digest]
