"""A speaker behind an OpenAI-compatible chat endpoint."""

import json
import math
import os
import time
import urllib.parse
from collections.abc import Mapping
from typing import Any

import requests
import urllib3

from hrl_lang.errors import InputError
from hrl_lang.llm import replies
from hrl_lang.llm.history import History

KEY_VARIABLE = "HRL_LANG_API_KEY"  # Not a provider's own variable, whose key would then go to any URL unasked.
_PATH = "/chat/completions"
_MAX_BYTES = 2**20
_MAX_WAIT = 60.0


class _Passing(Exception):
    """A failure that another attempt may not meet."""

    def __init__(self, cause: str, wait: float = 0.0) -> None:
        super().__init__(cause)
        self.wait = wait


class _Session(requests.Session):
    """Never follows a redirect. With `allow_redirects=False`, requests would still parse it and read its body."""

    def get_redirect_target(self, resp: requests.Response) -> None:
        return None


class Endpoint:
    """Asks `model` at `url`, such as "http://localhost:8000/v1", with the key in `HRL_LANG_API_KEY` if that is set.

    An attempt may take `timeout` seconds. After a time-out, a busy server, or an empty or malformed reply, it tries
    up to `retries` more times, first after `backoff` seconds and then twice as long each time. If the last reply is
    empty it says nothing; any other failure is an `InputError`. `options` are further fields of the request.
    """

    def __init__(
        self,
        url: str,
        model: str,
        *,
        timeout: float = 60.0,
        retries: int = 3,
        backoff: float = 1.0,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        if not 0 < timeout < math.inf:
            raise InputError(f"The time-out must be a finite number of seconds above 0, not {timeout}.")
        if retries < 0 or not backoff >= 0:
            raise InputError(f"The retries and the back-off must be at least 0, not {retries} and {backoff}.")
        if reserved := sorted({"model", "messages", "stream"} & set(options or {})):
            raise InputError(f"The options cannot set {reserved[0]!r}; leave it out.")
        _key()
        self.name = model
        self._url, self._host = _chat_url(url)
        self._timeout, self._retries, self._backoff, self._options = timeout, retries, backoff, dict(options or {})
        self._session = _Session()

    def __call__(self, history: History) -> str:
        request = {"model": self.name, "messages": history.messages(), **self._options}
        wait, backoff = 0.0, self._backoff
        for attempt in range(self._retries + 1):
            if attempt:
                time.sleep(min(max(wait, backoff), _MAX_WAIT))
                backoff *= 2
            try:
                if sentence := replies.sentence_of(self._ask(request)):
                    return sentence
                cause, wait = "", 0.0
            except _Passing as failure:
                cause, wait = str(failure), failure.wait
        if cause:
            # Raised out here, so that it holds no earlier exception, and so no request with the key in its headers.
            raise InputError(f"After {attempt + 1} attempt{'s' * bool(attempt)}, {self._host} {cause}.")
        return ""

    def _ask(self, request: dict[str, Any]) -> str:
        status, headers, body = self._post(request)
        if status == 200:
            return _redact(_content(body))
        if 300 <= status < 400:
            raise InputError(f"{self._host} answered with a redirect, which is not followed; give the final URL.")
        if status in (401, 403):  # Their text often quotes a part of the key, which redaction would miss.
            raise InputError(f"{self._host} refused access (HTTP {status}); put a valid key in {KEY_VARIABLE}.")
        cause = f"answered HTTP {status}{_explanation(body)}"
        if status in (408, 429) or status >= 500:
            wait = headers.get("Retry-After", "")
            raise _Passing(f"{cause}; try again later", float(wait) if wait.isdecimal() else 0.0)
        raise InputError(f"{self._host} {cause}; check the URL, the model's name and the options.")

    def _post(self, request: dict[str, Any]) -> tuple[int, Mapping[str, str], bytes]:
        deadline, body = time.monotonic() + self._timeout, b""
        try:
            with self._session.post(
                self._url, json=request, auth=_authorize, timeout=self._timeout, stream=True
            ) as response:
                # The socket's time-out starts afresh at every byte, and busy servers send blank lines to keep it open.
                while chunk := response.raw.read1(2**16, decode_content=True):
                    body += chunk
                    if time.monotonic() > deadline:
                        raise requests.Timeout
                    if len(body) > _MAX_BYTES:
                        raise _Passing(f"sent a reply of over {_MAX_BYTES} bytes; check the URL")
                return response.status_code, response.headers, body
        except (requests.Timeout, urllib3.exceptions.TimeoutError):
            raise _Passing(f"did not answer within {self._timeout:g} s; raise the time-out") from None
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            cause = f"could not be reached or broke off ({type(error).__name__}); check the URL and the server"
            raise _Passing(cause) from None


def _chat_url(url: str) -> tuple[str, str]:
    """The URL to post to, and its host. Messages show only the host, since the rest may hold a secret."""
    try:
        parts = urllib.parse.urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError("The endpoint's URL is not valid; give one such as http://localhost:8000/v1.")
    if "@" in parts.netloc:
        raise InputError(f"The endpoint's URL holds a user or a password; put the key in {KEY_VARIABLE} instead.")
    return parts._replace(path=parts.path.rstrip("/").removesuffix(_PATH) + _PATH).geturl(), parts.netloc


def _key() -> str:
    """Read at each use, so that no object holds it."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):  # The HTTP library's own refusal would quote it.
        raise InputError(f"{KEY_VARIABLE} has a line break or a character outside ASCII; set it to the key alone.")
    return key


def _authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
    # As `auth` and not as a header, or requests would put a password from ~/.netrc in its place.
    if _key():
        request.headers["Authorization"] = f"Bearer {_key()}"
    return request


def _redact(text: str) -> str:
    # Servers that need no key are often given a token one, such as "x" or "key", which commands contain.
    return text.replace(_key(), "[key]") if len(_key()) >= 8 else text


def _content(body: bytes) -> str:
    try:
        content = json.loads(body)["choices"][0]["message"].get("content") or ""
        return content if isinstance(content, str) else "".join(p["text"] for p in content if p["type"] == "text")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise _Passing(f"sent something other than a chat completion{_explanation(body)}; check the URL") from None


def _explanation(body: bytes) -> str:
    """The server's own message, if it gave one."""
    try:
        document = json.loads(body)
        error = document.get("error", document)
        message = _redact(error if isinstance(error, str) else error["message"])
        return f" ({message[:200]!r})"
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ""
