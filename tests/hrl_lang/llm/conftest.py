import contextlib
import http.server
import json
import threading
import types

import pytest

from hrl_lang.llm import endpoint


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.request_body = json.loads(body or "null")
        self.server.seen.append(types.SimpleNamespace(path=self.path, headers=self.headers, body=self.request_body))
        answer = self.server.answers[min(len(self.server.seen), len(self.server.answers)) - 1]
        with contextlib.suppress(ConnectionError):
            answer(self) if callable(answer) else self.say(answer)

    do_GET = do_POST

    def say(self, content):
        self.send(200, {"choices": [{"message": {"role": "assistant", "content": content}}]})

    def send(self, status, body=b"", headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    """`serve(*answers)` starts a mock endpoint, which repeats its last answer.

    An answer is a message's content, or a function of the handler.
    """
    monkeypatch.delenv(endpoint.KEY_VARIABLE, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with contextlib.ExitStack() as stack:

        def start(*answers):
            server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
            server.answers, server.seen, server.closing = answers, [], threading.Event()
            server.url = f"http://127.0.0.1:{server.server_port}/v1"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            stack.callback(server.closing.set)
            return server

        yield start


@pytest.fixture
def waits(monkeypatch):
    """Records the pauses between attempts without sleeping."""
    noted = []
    monkeypatch.setattr("time.sleep", noted.append)
    return noted


@pytest.fixture
def key(serve, monkeypatch):
    monkeypatch.setenv(endpoint.KEY_VARIABLE, "sk-made-up-0123456789")
    return "sk-made-up-0123456789"
