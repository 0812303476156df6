"""Prints the table. `benches/run` installs the peers and calls this."""

import sys
import tempfile
from pathlib import Path

import files
import service
from common import Places

PARTS = [
    files.logs,
    files.bundles,
    files.reports,
    service.deliveries,
    files.queries,
    service.repositories,
    service.trials,
    service.budget,
    files.histories,
]

if __name__ == "__main__":
    data, *chosen = sys.argv[1:]
    print("| Work | firstlook | Peer |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for part in PARTS:
            if part.__name__ in chosen or not chosen:
                for row in part(Places(Path(data).resolve(), Path(scratch))):
                    print(f"| {' | '.join(row)} |", flush=True)
