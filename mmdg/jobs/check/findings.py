"""What a check has found, and the file that lists it."""

from dataclasses import dataclass
from pathlib import Path

from mmengine import Config

from ...files import atomic_write
from ..training import progress_bars, quick_collections, quiet_log
from .audit import Audit, audit
from .trial import Trial


@dataclass(frozen=True)
class Check:
    data: Audit
    findings_file: Path
    trial: Trial | None


@quick_collections()
def audit_into(file: Path, config: Config) -> Audit:
    with progress_bars() as progress, quiet_log():
        data = audit(config, progress)
    lines = (f"{finding.title}: {detail}\n" for finding in data.findings for detail in finding.details)
    with atomic_write(file) as partial:
        partial.write_text("".join(lines), encoding="utf-8", errors="backslashreplace")
    return data
