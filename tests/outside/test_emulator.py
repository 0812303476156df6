"""The service as an App, against a third party's GitHub, behind a proxy that knows GitHub's API description."""

import hashlib
import hmac
import json
import re
import subprocess
import urllib.request

from conftest import BINARY, ROOT, SHARED, TOOLS, free_port
from playwright.sync_api import expect

SECRET = "hook-secret"
OUR_PATHS = re.compile(
    r"/(app(/|$)|installation/|repos/\{owner\}/\{repo\}($|/(issues|labels|contents|collaborators|installation)))"
)


def description():
    """GitHub's OpenAPI description, cut down to our paths and what they refer to."""
    whole = json.loads((TOOLS / "node_modules/@octokit/openapi/generated/api.github.com.json").read_text())
    paths = {path: item for path, item in whole["paths"].items() if OUR_PATHS.match(path)}
    components, pending = {}, [paths]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            node.pop("x-github-breaking-changes", None)
            # Prism silently skips a body whose schema has `nullable` without a type.
            if node.get("nullable") is True and "type" not in node:
                del node["nullable"]
            if isinstance(node.get("$ref"), str):
                kind, name = node["$ref"].split("/")[2:]
                if name not in components.setdefault(kind, {}):
                    components[kind][name] = whole["components"][kind][name]
                    pending.append(components[kind][name])
            pending += node.values()
    return {"openapi": whole["openapi"], "info": whole["info"], "paths": paths, "components": components}


def seed(key, webhook_port):
    people = ["maint", "alice", "bob"]
    app = {
        "app_id": 1,
        "slug": "firstlook",
        "name": "firstlook",
        "private_key": key,
        "permissions": {"issues": "write", "contents": "read", "metadata": "read"},
        "events": ["issues", "issue_comment", "push", "repository"],
        "webhook_url": f"http://127.0.0.1:{webhook_port}/webhook",
        "webhook_secret": SECRET,
        "installations": [{"installation_id": 100, "account": "acme", "repository_selection": "all"}],
    }
    github = {
        "users": [{"login": login} for login in people],
        "orgs": [{"login": "acme", "members": [{"login": "maint", "role": "admin"}]}],
        "repos": [{"owner": "acme", "name": "widget", "auto_init": True}],
        "apps": [app],
    }
    return {"tokens": {login: {"login": login, "scopes": ["repo", "admin:org"]} for login in people}, "github": github}


def report():
    """The public GCP thread where it is at hand, else the example that is modelled on it."""
    if not SHARED.is_dir():
        return {"title": "No workers", "body": (ROOT / "examples/no-workers.md").read_text()}
    thread = json.loads((SHARED / "reports/threads.jsonl").read_text().splitlines()[1])
    return {"title": thread["title"], "body": thread["body"]}


def serve(start, port, **variables):
    service = start(
        BINARY,
        "serve",
        FIRSTLOOK_LISTEN=f"127.0.0.1:{port}",
        FIRSTLOOK_ADMIN_LISTEN="127.0.0.1:0",
        FIRSTLOOK_GITHUB__WEBHOOK_SECRET=SECRET,
        FIRSTLOOK_GITHUB__WRITES_PER_MINUTE="6000",
        **variables,
    )
    service.until("listening for the webhook")
    return service


def emulate(start, tmp_path, webhook):
    """Starts the emulator, and returns its address."""
    github = free_port()
    subprocess.run(["openssl", "genrsa", "-traditional", "-out", tmp_path / "app.pem", "2048"], check=True)
    (tmp_path / "seed.json").write_text(json.dumps(seed((tmp_path / "app.pem").read_text(), webhook)))
    url = f"http://127.0.0.1:{github}"
    options = f"--service github --host 127.0.0.1 --port {github} --base-url {url} --seed seed.json"
    start("emulate", "start", *options.split()).until(url)
    return url


def ask(url, login, path, body=None):
    headers = {"authorization": f"Bearer {login}", "content-type": "application/json"}
    request = urllib.request.Request(f"{url}/repos/acme/widget/{path}", body and json.dumps(body).encode(), headers)
    return json.load(urllib.request.urlopen(request))


def test_a_repository_is_tried_in_a_browser(start, tmp_path, browser):
    url = emulate(start, tmp_path, free_port())
    crash = "```\npanic: recurrence rule has no frequency in exportCalendar\n```"
    ask(url, "alice", "issues", {"title": "The export crashes", "body": crash})
    ask(url, "bob", "issues", {"title": "No calendar file", "body": crash})
    backtest = start(
        BINARY,
        "backtest",
        "acme/widget",
        "--open",
        FIRSTLOOK_GITHUB__API_URL=url,
        FIRSTLOOK_GITHUB__TOKEN="maint",
        FIRSTLOOK_DATABASE_URL="sqlite://history.db",
    )
    page = browser.new_page()
    page.goto(backtest.until("The pages are at").split()[4])
    page.get_by_role("link", name="1 with links to earlier issues").click()
    page.get_by_role("link", name="#2").click()
    expect(page.locator(".comment")).to_contain_text("The same error is in #1")
    assert ask(url, "bob", "issues/2/comments") == []


def test_a_report_and_commands(start, tmp_path):
    proxy, webhook = free_port(), free_port()
    url = emulate(start, tmp_path, webhook)
    (tmp_path / "api.json").write_text(json.dumps(description()))
    (tmp_path / "rules.toml").write_text('pack = "openshift"\n[commands]\nprow = true\n')
    prism = start("prism", "proxy", "-h", "127.0.0.1", "-p", proxy, "api.json", url)
    prism.until("Prism is listening")
    service = serve(
        start,
        webhook,
        FIRSTLOOK_RULES="rules.toml",
        FIRSTLOOK_GITHUB__API_URL=f"http://127.0.0.1:{proxy}",
        FIRSTLOOK_GITHUB__APP_ID="1",
        FIRSTLOOK_GITHUB__PRIVATE_KEY_FILE="app.pem",
    )

    def call(login, path, body=None):
        return ask(url, login, path, body)

    def say(login, text, last_action):
        call(login, "issues/1/comments", {"body": text})
        service.until(f"done: {last_action}")
        return call(login, "issues/1")

    def labels(issue):
        return sorted(label["name"] for label in issue["labels"])

    def posts():
        return [comment["body"] for comment in call("bob", "issues/1/comments") if "[bot]" in comment["user"]["login"]]

    call("alice", "issues", report())
    service.until("done: post a comment (diagnosis)")
    assert labels(call("bob", "issues/1")) == ["platform/gcp", "version/4.2"]
    assert ["show_bug.cgi?id=1779866" in post for post in posts()] == [True]

    call("maint", "labels", {"name": "kind/bug", "color": "ff0000"})
    call("bob", "issues", {"title": "The original", "body": "Hello"})
    issue = say("maint", "/kind bug\n/lifecycle frozen\n/retitle No workers on GCP\n/assign", "react")
    assert (issue["title"], issue["assignees"][0]["login"]) == ("No workers on GCP", "maint")
    assert labels(issue) == ["kind/bug", "lifecycle/frozen", "platform/gcp", "version/4.2"]
    assert say("bob", "/close", "post a comment (reply")["state"] == "open"
    assert say("alice", "/close not-planned", "react")["state_reason"] == "not_planned"
    assert say("alice", "/reopen\n/remove-kind bug", "react")["state"] == "open"
    say("alice", "/firstlook wrong", "react")
    assert "1779866" not in posts()[0]
    assert say("maint", "/unassign\n/duplicate #2", "react")["state"] == "closed"
    assert len(posts()) == 2

    # Prism cannot route a contents path that holds a slash, though GitHub does.
    files = sum("Request received" in line and "/contents/" in line for line in prism.output)
    violations = [line.split("Violation: ")[1].strip() for line in prism.output if "Violation: request" in line]
    assert violations == ["request Selected route not found"] * files != []


def test_githubs_own_example_payloads_are_all_taken(start):
    port = free_port()
    serve(start, port, FIRSTLOOK_GITHUB__TOKEN="t", FIRSTLOOK_GITHUB__API_URL=f"http://127.0.0.1:{free_port()}")
    events = json.loads((TOOLS / "node_modules/@octokit/webhooks-examples/api.github.com/index.json").read_text())
    statuses = {}
    for event in events:
        for payload in event["examples"]:
            body = json.dumps(payload).encode()
            headers = {
                "content-type": "application/json",
                "x-github-event": event["name"],
                "x-hub-signature-256": "sha256=" + hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest(),
            }
            answer = urllib.request.urlopen(urllib.request.Request(f"http://127.0.0.1:{port}/webhook", body, headers))
            if "pull_request" not in payload.get("issue", {}):
                statuses.setdefault(event["name"], set()).add(answer.status)
    assert (statuses["issues"], statuses["issue_comment"], statuses["star"]) == ({202}, {202}, {200})
