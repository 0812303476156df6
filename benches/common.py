"""What the benchmarks share: the binary, timing, and rows of the table."""

import gzip
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
BINARY = str(ROOT / "target/release/firstlook")
EXAMPLE = ROOT / "examples/no-workers.md"

Issue = dict[str, Any]
# The work, firstlook's figure, and the peer's.
Rows = Iterator[tuple[str, str, str]]


@dataclass
class Places:
    data: Path
    scratch: Path


def median_seconds(work: Callable[[], object], runs: int = 7) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def timed(*command: str | Path, runs: int = 7) -> float:
    return median_seconds(
        lambda: subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True), runs
    )


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def history(places: Places, size: int) -> list[Issue]:
    """The first `size` issues of both histories, repeated as needed. A repeat has its own rare words."""
    names = ["titanium", "rust"]
    lines = [line for name in names for line in gzip.open(places.data / f"duplicates/{name}.jsonl.gz")]  # noqa: SIM115
    issues = []
    for index in range(size):
        issue, repeat = json.loads(lines[index % len(lines)]), index // len(lines)
        body = (issue["body"] or "").replace("_", f"_{'q' * repeat}").replace("::", f"::{'q' * repeat}")
        created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_300_000_000 + index * 2000))
        times = {"created_at": created, "updated_at": created, "closed_at": created if index % 5 else None}
        state = "closed" if index % 5 else "open"
        issues.append(issue | times | {"number": index + 1, "body": body, "state": state, "duplicate_of": None})
    return issues


def write_history(places: Places, size: int) -> Path:
    path = places.scratch / f"history-{size}.jsonl"
    path.write_text("".join(json.dumps(issue) + "\n" for issue in history(places, size)))
    return path
