"""Real logs and other projects' issues, on which firstlook must keep quiet."""

import gzip
import io
import json
import re
import subprocess
import tarfile

import pytest
from conftest import BINARY, SHARED

pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="the measuring data is not here")
MUST_GATHER = SHARED / "logs/must-gather-vsphere.tar.gz"


def firstlook(*arguments):
    return subprocess.run([BINARY, *arguments], check=True, stdout=subprocess.PIPE).stdout


def as_json(*arguments):
    return [json.loads(line) for line in firstlook(*arguments, "--json").splitlines()]


def issues(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def has_cause(found):
    return any(signature["role"] == "cause" for signature in found["signatures"])


def test_healthy_clusters_have_no_failure_and_no_secret():
    assert [
        found for found in as_json("diagnose", *SHARED.glob("logs/*")) if has_cause(found) or found["secrets"]
    ] == []
    assert as_json("diagnose", MUST_GATHER)[0]["fields"] == {
        "product": "openshift",
        "platform": "vsphere",
        "version": "4.8.11",
    }


@pytest.mark.parametrize("log", ["kubelet_service.log", "console/logs/current.log", "dns/logs/previous.log"])
@pytest.mark.parametrize(
    "line, signature",
    [
        (
            "E0914 10:17:01.1 1 a.go:1] ServerFaultCode: Permission to perform this operation was denied.",
            "vsphere-perm",
        ),
        ("dial tcp: lookup oauth-openshift.apps.a.example.com on 172.30.0.10:53: no such host", "apps-dns"),
        ("W1107 09:15:40.2 7 cni.go:172] Unable to update cni config: No networks found in /etc/cni/net.d", "cni-"),
    ],
)
def test_a_failure_at_the_end_of_a_bundles_log_leads(tmp_path, log, line, signature):
    with tarfile.open(MUST_GATHER) as healthy, tarfile.open(tmp_path / "failing.tar", "w") as failing:
        target = next(name for name in healthy.getnames() if name.endswith(log))
        for member in filter(tarfile.TarInfo.isfile, healthy):
            contents = healthy.extractfile(member).read() + (f"{line}\n".encode() if member.name == target else b"")
            member.size, member.pax_headers = len(contents), {}
            failing.addfile(member, io.BytesIO(contents))
    assert as_json("diagnose", tmp_path / "failing.tar")[0]["signatures"][0]["id"].startswith(signature)


@pytest.mark.parametrize("path", sorted(SHARED.glob("*/*.jsonl.gz")), ids=lambda path: path.name)
def test_other_projects_get_next_to_nothing(path):
    found = as_json("diagnose", path)
    assert sum(map(has_cause, found)) * 1000 <= len(found)
    assert sum(one["fields"]["version"] is not None for one in found) * 100 <= len(found)


def test_init_reads_real_templates(tmp_path):
    for checkout in (SHARED / "templates").iterdir():
        (tmp_path / checkout.name).write_bytes(firstlook("init", checkout))
        firstlook("rules", "check", tmp_path / checkout.name)
    path = SHARED / "other-projects/go.jsonl.gz"
    answers = zip(issues(path), as_json("diagnose", path, "--rules", tmp_path / "golang-go"), strict=True)
    right = [
        issue["expect"] == found["fields"]
        for issue, found in answers
        if "What version of Go" in (issue["body"] or "") and issue["expect"].keys() == {"os", "version"}
    ]
    assert sum(right) >= 0.9 * len(right) > 200


def test_suggestions_gather_marked_duplicates(tmp_path):
    path, group = SHARED / "duplicates/rust.jsonl.gz", {}
    for issue in issues(path):
        group[issue["number"]] = group.get(issue["duplicate_of"], issue["number"])
    matched = [suggestion["issues"] for suggestion in as_json("rules", "suggest", path)]
    assert sum(len({group[number] for number in numbers}) < len(numbers) for numbers in matched) >= 24
    (tmp_path / "rules.toml").write_bytes(firstlook("rules", "suggest", path))
    firstlook("rules", "check", tmp_path / "rules.toml")


def test_real_posts_raise_at_most_two_alarms(tmp_path):
    posts = []
    for path in SHARED.glob("histories/*/issues.jsonl.gz"):
        for issue in issues(path):
            posts.append({"title": issue["title"], "body": issue["body"]})
            posts.extend({"body": comment["body"]} for comment in issue["comments"])
    (tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, posts)))
    alarms = [found for found in as_json("diagnose", tmp_path / "posts.jsonl") if found["secrets"]]
    assert len(posts) > 60_000
    assert len(alarms) <= 2


def test_neovims_reporters_are_not_asked_what_they_answered(tmp_path):
    (tmp_path / "rules.toml").write_bytes(
        firstlook("init", SHARED / "histories/neovim").replace(b"# ask_for", b"ask_for")
    )
    path = SHARED / "histories/neovim/issues.jsonl.gz"
    headings = {"os": "Operating system", "version": "N(eo)?vim version"}
    for issue, found in zip(issues(path), as_json("diagnose", path, "--rules", tmp_path / "rules.toml"), strict=True):
        for field in found["missing"]:
            answered = rf"### {headings[field]}.*\s+(?!###|_No response_)\S"
            assert not re.search(answered, issue["body"] or ""), issue["number"]


def test_kueue_hears_of_openshift_only_where_it_mentions_it():
    path = SHARED / "histories/kueue/issues.jsonl.gz"
    for issue, found in zip(issues(path), as_json("diagnose", path), strict=True):
        if "openshift" not in f"{issue['title']} {issue['body']}".lower():
            assert (found["comment"], found["labels"]) == (None, []), issue["number"]
