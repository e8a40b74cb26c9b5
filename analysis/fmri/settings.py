"""The keys of a `[brain.*]` section that reads scans."""

from analysis.settings import Section


class Scans(Section):
    @property
    def has_scans(self) -> bool:
        return False
