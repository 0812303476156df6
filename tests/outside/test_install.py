"""The Action's installer, against a GitHub that is a folder."""

import hashlib
import os
import subprocess
import tarfile
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TAG = "v" + tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]


def git(repository: Path, *arguments: str) -> str:
    command = ["git", "-C", str(repository), "-c", "user.name=ci", "-c", "user.email=ci@example.com", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def publish_release(repository: Path) -> None:
    """Makes a tagged commit with its release, and one commit after it."""
    folder = repository / "releases/download" / TAG
    folder.mkdir(parents=True)
    archive = folder / "firstlook-x86_64-unknown-linux-gnu.tar.gz"
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        tar.add(os.environ["FIRSTLOOK_BINARY"], "firstlook")
    Path(f"{archive}.sha256").write_text(hashlib.sha256(archive.read_bytes()).hexdigest())
    git(repository, "init")
    git(repository, "commit", "--allow-empty", "-m", "The release")
    git(repository, "tag", "-a", TAG, "-m", TAG)
    git(repository, "commit", "--allow-empty", "-m", "Later work")


@pytest.mark.parametrize(("commit", "is_released"), [("HEAD~", True), ("HEAD", False)])
def test_only_the_released_commit_downloads_the_release(tmp_path: Path, commit: str, is_released: bool) -> None:
    repository = tmp_path / "acme/firstlook"
    publish_release(repository)
    variables = {
        "ACTION_REF": git(repository, "rev-parse", commit),
        "ACTION_REPOSITORY": "acme/firstlook",
        "GITHUB_OUTPUT": str(tmp_path / "output"),
        "GITHUB_SERVER_URL": tmp_path.as_uri(),
        "RUNNER_ARCH": "X64",
        "RUNNER_OS": "Linux",
        "RUNNER_TEMP": str(tmp_path),
    }
    subprocess.run(["bash", ROOT / "deploy/action/install.sh", "download"], env=os.environ | variables, check=True)
    assert (tmp_path / "firstlook/bin/firstlook").exists() == is_released
