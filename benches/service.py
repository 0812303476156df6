"""The service, against a GitHub that answers at once."""

import hashlib
import hmac
import http.client
import json
import os
import queue
import re
import socket
import subprocess
import threading
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from common import BINARY, EXAMPLE, Issue, Places, Rows, history, median_seconds, peak_megabytes

SECRET = "hook-secret"
TOOLS = Path(os.environ.get("FIRSTLOOK_TOOLS", ""))
REPOSITORY = {"id": 1, "full_name": "acme/widget", "private": False}
PAGES = ["/", "/issues", "/issues/1", "/waiting", "/unexplained", "/playground"]
REPORT = EXAMPLE.read_text()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def signed(payload: dict[str, Any]) -> tuple[str, dict[str, str]]:
    body = json.dumps(payload)
    signature = "sha256=" + hmac.new(SECRET.encode(), body.encode(), hashlib.sha256).hexdigest()
    headers = {"x-github-event": "issues", "x-github-delivery": "1", "content-type": "application/json"}
    return body, headers | {"x-hub-signature-256": signature}


class GitHub(ThreadingHTTPServer):
    def __init__(self, issues: list[Issue]) -> None:
        super().__init__(("127.0.0.1", 0), Answers)
        self.past, self.issues = issues, issues.copy()
        self.requests: list[str] = []
        self.replies: dict[str, list[Issue]] = {}
        self.comments: queue.Queue[float] = queue.Queue()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A service that is stopped hangs up."""


class Answers(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: GitHub

    def log_message(self, format: str, *args: Any) -> None:
        self.server.requests.append(self.command)

    def send(self, value: object, status: int = 200, link: str = "") -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.send_header("link", link)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        path, query = url.path.removeprefix("/repos/acme/widget"), dict(parse_qsl(url.query))
        if number := re.fullmatch(r"/issues/(\d+)", path):
            self.send(self.server.issues[int(number[1]) - 1])
        elif path in self.server.replies:
            self.send(self.server.replies[path])
        elif path == "/collaborators/maintainer/permission":
            self.send({"permission": "admin", "role_name": "admin"})
        elif path == "/issues" and "labels" not in query:
            past = self.server.past
            start = bisect_left(past, query.get("since", ""), key=lambda issue: issue["updated_at"])
            link = f'<{url.path}?page=2>; rel="next"' if start + 100 < len(past) else ""
            self.send(past[start : start + 100], link=link)
        elif path.startswith("/contents"):
            self.send({}, 404)
        else:
            labels = [{"name": "platform/gcp"}, {"name": "version/4.2"}]
            self.send({"": REPOSITORY, "/user": {"login": "bot"}, "/labels": labels}.get(path, []))

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        if self.path.endswith("/comments"):
            self.server.comments.put(time.perf_counter())
        self.send({})


def settings(places: Places, api_port: int, name: str) -> dict[str, str]:
    return os.environ | {
        "FIRSTLOOK_DATABASE_URL": f"sqlite://{places.scratch}/{name}.db",
        "FIRSTLOOK_GITHUB__API_URL": f"http://127.0.0.1:{api_port}",
        "FIRSTLOOK_GITHUB__TOKEN": "token",
        "FIRSTLOOK_GITHUB__WEBHOOK_SECRET": SECRET,
        "FIRSTLOOK_GITHUB__WRITES_PER_MINUTE": "600000",
        "FIRSTLOOK_ADMIN_LISTEN": f"127.0.0.1:{free_port()}",
    }


@contextmanager
def running(command: list[str], variables: dict[str, str]) -> Iterator[tuple[int, int]]:
    """The port and the process id of a server, once it listens."""
    port = free_port()
    variables = variables | {"FIRSTLOOK_LISTEN": f"127.0.0.1:{port}", "PORT": str(port), "HOST": "127.0.0.1"}
    with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield port, process.pid
        finally:
            process.kill()


def flood(script: Path, port: int, pid: int) -> str:
    command = ["wrk", "-t1", "-c128", "-d8s", "-s", str(script), f"http://127.0.0.1:{port}"]
    output = subprocess.check_output(command, text=True)
    if "Non-2xx" in output:
        raise RuntimeError(output)
    return f"{float(output.split('Requests/sec:')[1].split()[0]):,.0f} a second, in {peak_megabytes(pid):.0f} MB"


def deliveries(places: Places) -> Rows:
    """One of GitHub's example payloads, for 2,000 different issues in turn."""
    events = json.loads((TOOLS / "node_modules/@octokit/webhooks-examples/api.github.com/index.json").read_text())
    examples = next(event["examples"] for event in events if event["name"] == "issues")
    payload = next(example for example in examples if example["action"] == "opened")
    payload["issue"]["body"] = (REPORT * 30)[: 14_700 - len(json.dumps(payload))]
    lua = "local all, at = {}, 0\nfunction init()\n"
    for number in range(1, 2001):
        body, headers = signed(payload | {"issue": payload["issue"] | {"number": number}})
        table = ", ".join(f'["{name}"] = "{value}"' for name, value in headers.items())
        lua += f'all[{number}] = wrk.format("POST", "/webhook", {{{table}}}, [==[{body}]==])\n'
    script = places.scratch / "deliveries.lua"
    script.write_text(lua + "end\nfunction request() at = at % #all + 1; return all[at] end\n")

    # Neither program gets an answer from GitHub, so both only receive.
    with socket.create_server(("127.0.0.1", 0)) as silent:
        variables = settings(places, silent.getsockname()[1], "flood")
        with running([BINARY, "serve"], variables) as server:
            ours = flood(script, *server)
    app = TOOLS / "empty-app.mjs"
    app.write_text('export default (app) => app.on("issues", () => {});\n')
    key = subprocess.check_output(["openssl", "genrsa", "-traditional", "2048"], text=True)
    variables = {"APP_ID": "1", "PRIVATE_KEY": key, "WEBHOOK_SECRET": SECRET, "WEBHOOK_PATH": "/webhook"}
    with running(["probot", "run", str(app)], os.environ | variables | {"LOG_LEVEL": "error"}) as server:
        yield "Signed 15 KB deliveries, stored durably", ours, f"Probot, storing nothing: {flood(script, *server)}"


def new_issue(github: GitHub, body: str) -> Issue:
    number, now = len(github.issues) + 1, time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    issue = {"number": number, "title": "It fails", "body": body, "user": {"login": f"user{number}"}}
    issue |= {"state": "open", "created_at": now, "updated_at": now, "html_url": f"https://example.com/{number}"}
    github.issues.append(issue)
    return issue


def seconds_to_comment(github: GitHub, port: int, event: str, payload: dict[str, Any]) -> float:
    body, headers = signed(payload | {"repository": REPOSITORY})
    connection = http.client.HTTPConnection("127.0.0.1", port)
    github.requests.clear()
    started = time.perf_counter()
    connection.request("POST", "/webhook", body, headers | {"x-github-event": event})
    connection.getresponse().read()
    return github.comments.get(timeout=120) - started


def comment_times(github: GitHub, port: int, count: int) -> list[float]:
    """Sorted, in milliseconds, after one issue that fills the caches."""
    times = []
    for _ in range(count + 1):
        payload = {"action": "opened", "issue": new_issue(github, REPORT)}
        times.append(seconds_to_comment(github, port, "issues", payload) * 1000)
        time.sleep(0.02)
    return sorted(times[1:])


def teaching_seconds(github: GitHub, port: int) -> float:
    """A lesson is tried on every stored issue before it is confirmed."""
    issue = new_issue(github, "```\npanic: recurrence rule has no frequency in exportCalendar\n```")
    comment = {"id": 1, "body": "Set a frequency.\n/firstlook remember", "user": {"login": "maintainer"}}
    times = {"created_at": issue["created_at"], "updated_at": issue["created_at"]}
    github.replies[f"/issues/{issue['number']}/comments"] = [comment | times]
    payload = {"action": "created", "issue": issue, "comment": comment | times, "sender": comment["user"]}
    return seconds_to_comment(github, port, "issue_comment", payload)


class Many(ThreadingHTTPServer):
    """Fifty repositories without a past. It counts reads as GitHub does, so a 304 is free."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), ManyAnswers)
        self.issues: dict[str, Issue] = {}
        self.reads: list[str] = []
        self.finished: set[str] = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A service that is stopped hangs up."""


def numbered_repository(number: int) -> dict[str, Any]:
    return {"id": number, "full_name": f"acme/r{number}", "private": False}


class ManyAnswers(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Many

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are counted where they are answered."""

    def send(self, value: object, status: int = 200) -> None:
        body = json.dumps(value).encode()
        etag = f'"{hashlib.sha256(body).hexdigest()}"'
        if self.headers["if-none-match"] == etag:
            status, body = 304, b""
        elif self.command == "GET":
            self.server.reads.append(self.path)
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.send_header("etag", etag)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        path = urlsplit(self.path).path
        if repository := re.fullmatch(r"/repos/acme/r(\d+)", path):
            self.send(numbered_repository(int(repository[1])))
        elif "/contents/" in path:
            self.send({}, 404)
        elif path.endswith("/labels"):
            self.send([{"name": "platform/gcp"}, {"name": "version/4.2"}])
        elif path == "/user":
            self.send({"login": "bot"})
        else:
            self.send(self.server.issues.get(path, []))

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        if self.path.endswith("/comments"):
            self.server.finished.add(self.path)
        self.send({})


def budget(places: Places) -> Rows:
    """At the default pace of writes. The timers are sped up, so that twelve seconds stand for an hour."""
    github = Many()
    variables = settings(places, github.server_port, "budget") | {
        "FIRSTLOOK_GITHUB__WRITES_PER_MINUTE": "60",
        "FIRSTLOOK_REPOSITORIES": ",".join(f"acme/r{number}" for number in range(1, 51)),
        "FIRSTLOOK_CATCH_UP_SECONDS": "1",
        "FIRSTLOOK_SWEEP_SECONDS": "12",
    }
    with running([BINARY, "serve"], variables) as (port, _):
        time.sleep(5)
        yield "First contact with a repository", f"{len(github.reads) / 50:.1f} reads", ""
        github.reads.clear()
        time.sleep(12)
        yield "An idle repository's timers, for an hour", f"{len(github.reads) / 50:.1f} counted requests", ""
        github.reads.clear()
        connection = http.client.HTTPConnection("127.0.0.1", port)
        for index in range(200):
            repository, number = numbered_repository(index % 50 + 1), index // 50 + 1
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            issue = {"number": number, "title": "No workers", "body": REPORT, "user": {"login": f"user{index}"}}
            issue |= {"state": "open", "created_at": now, "updated_at": now}
            github.issues[f"/repos/{repository['full_name']}/issues/{number}"] = issue
            connection.request(
                "POST", "/webhook", *signed({"action": "opened", "issue": issue, "repository": repository})
            )
            connection.getresponse().read()
        time.sleep(30)
        reads, finished = len(github.reads), len(github.finished)
        figure = f"{reads} reads for {finished} finished issues, {reads / finished:.1f} each"
        yield "200 issues over 50 repositories, in the first 30 s", figure, ""
    github.shutdown()


def fetch(address: str, page: str) -> None:
    connection = http.client.HTTPConnection(address)
    connection.request("GET", page)
    response = connection.getresponse()
    response.read()
    if response.status != 200:
        raise RuntimeError(f"{page} answered {response.status}")


def run_once(github: GitHub, command: str, variables: dict[str, str]) -> str:
    github.requests.clear()
    started = time.perf_counter()
    subprocess.run([BINARY, command, "acme/widget"], env=variables, capture_output=True, check=True)
    return f"{time.perf_counter() - started:.1f} s; {len(github.requests):,} requests"


def trials(places: Places) -> Rows:
    for size in (2_000, 20_000):
        github = GitHub(history(places, size))
        variables = settings(places, github.server_port, f"trial-{size}")
        yield f"`backtest owner/repo`, {size:,} issues", run_once(github, "backtest", variables), ""
        yield "The same again, from its cache", run_once(github, "backtest", variables), ""
        github.shutdown()


def repositories(places: Places) -> Rows:
    for size in (20_000, 200_000):
        github = GitHub(history(places, size))
        variables = settings(places, github.server_port, str(size))
        for command in ["sync", "sweep"]:
            yield f"`{command}`, {size:,} issues", run_once(github, command, variables), ""
        with running([BINARY, "serve"], variables) as (port, pid):
            times = comment_times(github, port, 300)
            requests = f"{github.requests.count('GET')} reads, {github.requests.count('POST')} writes"
            figure = f"{times[150]:.0f} ms; 99th percentile {times[297]:.0f} ms; {requests}"
            yield f"Delivery to comment, {size:,} issues", f"{figure}; in {peak_megabytes(pid):.0f} MB", ""
            for page in PAGES:
                seconds = median_seconds(partial(fetch, variables["FIRSTLOOK_ADMIN_LISTEN"], page), runs=1)
                yield f"The page {page}, {size:,} issues", f"{seconds:.2f} s", ""
            yield f"The service after every page, {size:,} issues", f"{peak_megabytes(pid):.0f} MB", ""
            yield f"`/firstlook remember`, {size:,} issues", f"{teaching_seconds(github, port):.1f} s", ""
        github.shutdown()
