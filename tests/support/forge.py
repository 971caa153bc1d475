"""A stand-in for the few parts of GitHub's REST API that `issues` uses, for the real `gh`."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "made-up-forge-token-0000"
_PAGE = 2
"""Every list comes in pages this short, whatever is asked for."""


class Forge(ThreadingHTTPServer):
    """`gh` sends plain HTTP for the host `github.localhost`, and takes this server for a proxy."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.issues, self.pulls = [], []
        self.people = {"reader": False, "other": True, "writer": True}
        self.loses_answers = 0
        """So many new pull requests are made, and then answered with an error."""
        self.env = {
            "GH_HOST": "github.localhost",
            "GH_REPO": "github.localhost/team/app",
            "HTTP_PROXY": f"http://127.0.0.1:{self.server_address[1]}",
            "GH_TOKEN": TOKEN,
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_TELEMETRY": "false",
        }

    def add_issue(self, title, body=None, *, author="writer", label="looppool", **more):
        number = len(self.issues) + 1
        issue = {"number": number, "id": 9000 + number, "title": title, "body": body}
        issue |= {"state": "open", "user": {"login": author}, "labels": [{"name": label}]}
        self.issues.insert(0, issue | more)

    def get(self, path, query):
        if path == "/issues":  # as Gitea does for a label that it does not know, this ignores it
            return [issue for issue in self.issues if issue["state"] == query["state"]]
        if path.startswith("/issues/"):
            return self.issues[-int(path.removeprefix("/issues/"))]
        if path == "/collaborators":
            return [{"login": n, "permissions": {"push": push}} for n, push in self.people.items()]
        if path == "/pulls":
            states = ("open", "closed") if query.get("state") == "all" else ("open",)
            pulls = (pull for pull in self.pulls if pull["state"] in states)
            return [pull for pull in pulls if f"team:{pull['head']}" == query["head"]]
        return {"default_branch": "main"}

    def open_pull(self, fields):
        number = 100 + len(self.pulls)
        url = f"http://github.localhost/team/app/pull/{number}"
        self.pulls.append(fields | {"number": number, "html_url": url, "state": "open"})
        self.loses_answers -= 1
        return (
            (502, {"message": "Bad Gateway"}) if self.loses_answers >= 0 else (201, self.pulls[-1])
        )


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query, headers = dict(parse_qsl(url.query)), {}
        answer = self.server.get(url.path.removeprefix("/repos/team/app"), query)
        if isinstance(answer, list):
            page = int(query.get("page", 1))
            if answer[page * _PAGE :]:
                following = url._replace(query=urlencode(query | {"page": page + 1}))
                headers["Link"] = f'<{following.geturl()}>; rel="next"'
            answer = answer[(page - 1) * _PAGE : page * _PAGE]
        self._send(200, answer, headers)

    def do_POST(self):
        fields = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._send(*self.server.open_pull(fields), {})

    def _send(self, status, answer, headers):
        if TOKEN not in self.headers.get("Authorization", ""):
            status, answer = 401, {"message": "Bad credentials"}
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass
