"""Tests that need programs from outside: `.ci/run` installs those, and runs these."""

import os
import queue
import shutil
import socket
import subprocess
import threading
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[2]
BINARY = os.environ.get("FIRSTLOOK_BINARY", str(ROOT / "target/debug/firstlook"))
TOOLS = Path(os.environ.get("FIRSTLOOK_TOOLS", ROOT / ".ci/tools"))
# Measuring data that is not part of the project. Tests that need it are skipped without it.
SHARED = ROOT.parent / "shared"
PATIENCE = 60
BROWSER_FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Program:
    """A running program, followed through its output."""

    def __init__(self, command, folder, variables):
        self.process = subprocess.Popen(
            [str(part) for part in command],
            cwd=folder,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.output, self.unread = [], queue.Queue()
        threading.Thread(target=self.follow, daemon=True).start()

    def follow(self):
        for line in self.process.stdout:
            self.output.append(line)
            self.unread.put(line)

    def until(self, text):
        """The next line that holds `text`."""
        try:
            while text not in (line := self.unread.get(timeout=PATIENCE)):
                pass
        except queue.Empty:
            pytest.fail(f"{text!r} was never printed:\n{''.join(self.output)}")
        return line


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*command, **variables):
        started.append(Program(command, tmp_path, variables))
        return started[-1]

    yield start
    for program in started:
        program.process.kill()
        program.process.wait()


@pytest.fixture
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=BROWSER_FLAGS)
        yield chromium
        chromium.close()
