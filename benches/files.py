"""The commands that work on files."""

import json
import random
import re
import statistics
import subprocess
import tarfile
import time
from functools import partial
from pathlib import Path

import bm25s
import hyperscan
import Stemmer

from common import BINARY, EXAMPLE, ROOT, Places, Rows, median_seconds, timed, write_history

MEGABYTE = 1_000_000


def thousand_signatures(places: Places) -> Path:
    """The pack, and 790 more made of its own words, so that they come as near to real logs as it does."""
    words = re.findall(r"[a-z]{3,}", (places.data / "reports/catalogue-patterns.txt").read_text().lower())
    draw = random.Random(1)

    def phrase(length: int) -> str:
        return " ".join(draw.sample(words, length))

    rules = "".join(
        f"[[signatures]]\nid = 's{n}'\ntitle = 'T'\nany = ['{phrase(4)} * {phrase(2)}', '{phrase(5)}']\n"
        for n in range(790)
    )
    (places.scratch / "thousand.toml").write_text('pack = "openshift"\n' + rules)
    return places.scratch / "thousand.toml"


def taught_signatures(places: Places, count: int) -> Path:
    """Lessons are compiled into signatures like these, on top of the pack."""
    rules = "".join(
        f"[[signatures]]\nid = 't{n}'\ntitle = 'T'\nany = ['panic: rule {n} has no frequency in *']\nanswered_in = 1\n"
        for n in range(count)
    )
    (places.scratch / "taught.toml").write_text('pack = "openshift"\n' + rules)
    return places.scratch / "taught.toml"


def tenfold(places: Places, bundle: Path) -> Path:
    path = places.scratch / "tenfold.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=1) as larger:
        for copy in range(10):
            with tarfile.open(bundle) as original:
                for member in original:
                    if member.isfile():
                        larger.addfile(member.replace(name=f"{copy}{member.name}"), original.extractfile(member))
    return path


def memory(*command: str | Path) -> str:
    measured = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, check=True)
    return f"{int(measured.stderr.split()[-1]) / 1024:.0f} MB"


def logs(places: Places) -> Rows:
    sample = b"".join(path.read_bytes() for path in sorted(places.data.glob("logs/*.log")))
    text, log, patterns = sample * 37, places.scratch / "big.log", places.data / "reports/catalogue-patterns.txt"
    log.write_bytes(text)

    def speed(seconds: float) -> str:
        return f"{len(text) / MEGABYTE / seconds:,.0f} MB/s"

    commands: list[list[str | Path]] = [[BINARY, "diagnose", log], ["rg", "-c", "-f", patterns, log]]
    ours, ripgrep = (timed(*command) for command in commands)
    work = f"`diagnose` on {len(text) // MEGABYTE} MB of logs"
    yield work, f"{speed(ours)}, in {memory(BINARY, 'diagnose', log)}", f"ripgrep: {speed(ripgrep)}"
    alone = [timed("taskset", "-c", "0", *command) for command in commands]
    yield "The same on one core", speed(alone[0]), f"ripgrep: {speed(alone[1])}"
    database = hyperscan.Database()
    database.compile(expressions=patterns.read_bytes().splitlines())
    scanned = median_seconds(lambda: database.scan(text, match_event_handler=lambda *_: None), 3)
    yield "The same", speed(ours), f"Hyperscan, compiled and in memory: {speed(scanned)}"
    many = timed(BINARY, "diagnose", log, "--rules", thousand_signatures(places))
    yield "The same with 1,000 signatures", f"{speed(many)}, {many / ours:.1f} times the time", ""


def bundles(places: Places) -> Rows:
    bundle, patterns = next(places.data.glob("logs/*.tar.gz")), places.data / "reports/catalogue-patterns.txt"
    for work, path in [("`diagnose` on a must-gather", bundle), ("The same, tenfold", tenfold(places, bundle))]:
        peer = timed("sh", "-c", 'tar xzOf "$0" | rg -c -f "$1"', path, patterns)
        ours = f"{timed(BINARY, 'diagnose', path) * 1000:.0f} ms, in {memory(BINARY, 'diagnose', path)}"
        yield work, ours, f"tar into ripgrep: {peer * 1000:.0f} ms"


def reports(places: Places) -> Rows:
    command = [BINARY, "diagnose", str(EXAMPLE)]
    yield "`diagnose` on one report, from process start", f"{timed(*command, runs=31) * 1000:.0f} ms", ""
    for count in (20, 200):
        seconds = timed(*command, "--rules", taught_signatures(places, count), runs=31)
        yield f"The same with {count} taught signatures", f"{seconds * 1000:.0f} ms", ""


def our_query(path: Path) -> str:
    command = ["cargo", "bench", "--quiet", "--bench", "query", "--", str(path)]
    median, slow = map(float, subprocess.check_output(command, cwd=ROOT).split())
    return f"{median:.2f} ms; 99th percentile {slow:.2f} ms"


def queries(places: Places) -> Rows:
    path = write_history(places, 21_000)
    texts = [f"{issue['title']}\n{issue['body']}" for issue in map(json.loads, path.read_text().splitlines())]
    tokenize = partial(bm25s.tokenize, stopwords="en", stemmer=Stemmer.Stemmer("english"), show_progress=False)
    peer, times = bm25s.BM25(), []
    peer.index(tokenize(texts[:20_000]), show_progress=False)
    for text in texts[20_000:]:
        started = time.perf_counter()
        peer.retrieve(tokenize(text), k=10, show_progress=False)
        times.append((time.perf_counter() - started) * 1000)
    yield "Duplicate query, 20,000 issues", our_query(path), f"bm25s, no re-ranking: {statistics.median(times):.2f} ms"
    yield "The same, 200,000 issues", our_query(write_history(places, 201_000)), ""


def histories(places: Places) -> Rows:
    paths = [write_history(places, size) for size in (20_000, 200_000)]
    for command in ["diagnose --json", "backtest", "rules suggest", "rules check --against", "init --history"]:
        small, large = (timed(BINARY, *command.split(), path, runs=1) for path in paths)
        yield f"`{command}`, 20,000 and 200,000 issues", f"{small:.1f} s and {large:.1f} s", ""
