"""A speaker behind an OpenAI-compatible chat endpoint."""

import contextlib
import email.utils
import ipaddress
import json
import math
import os
import time
import urllib.parse
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import requests
import tenacity
import urllib3

from hrl_lang.errors import InputError, check_count, check_number, check_type
from hrl_lang.llm import replies
from hrl_lang.llm.history import History

KEY_VARIABLE = "HRL_LANG_API_KEY"  # Not a provider's own variable, whose key would then go to any URL unasked.
_PATH = "/chat/completions"
_MAX_BYTES = 2**20
_MAX_WAIT = 60.0
_MESSAGE_KEYS = ("message", "error", "errors", "detail", "msg")
_NO_QUOTA = (b"insufficient_quota", b"insufficient balance", b"insufficient credit", b"credit balance", b"hard_limit")


class _TransientError(Exception):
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

    An attempt may take `timeout` seconds. After a time-out, a busy server, or a reply that is empty, malformed, cut
    off or a refusal, it tries up to `retries` more times, first after `backoff` seconds and then twice as long each
    time. If the last reply is empty it says nothing; any other failure is an `InputError`. `options` are further
    fields of the request.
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
        check_type("url", url, str, "a string")
        check_type("model", model, str, "a string")
        check_type("options", options, Mapping | None, "a dict")
        retries, backoff = check_count("retries", retries, least=0), check_number("backoff", backoff, low=0)
        if not 0 < check_number("timeout", timeout) < math.inf:
            raise InputError(f"The time-out must be a finite number of seconds above 0, not {timeout}.")
        if reserved := sorted({"model", "messages", "stream"} & set(options or {})):
            raise InputError(f"The options cannot set {reserved[0]!r}; leave it out.")
        self.name = model
        self._url, self._host = _chat_url(url)
        _check_key_is_safe(self._url)
        self._timeout, self._retries, self._backoff, self._options = timeout, retries, backoff, dict(options or {})
        self._session = _Session()
        if _is_loopback(self._url) and self._url.startswith("http:"):
            self._session.trust_env = False  # Or a proxy from the environment would get the key in the clear.

    def __call__(self, history: History) -> str:
        request = {"model": self.name, "messages": history.messages(), **self._options}
        _check_key_is_safe(self._url)
        doubling = tenacity.wait_exponential(self._backoff)
        retrying = tenacity.Retrying(
            sleep=time.sleep,
            stop=tenacity.stop_after_attempt(self._retries + 1),
            wait=lambda state: min(max(doubling(state), getattr(_failure(state), "wait", 0.0)), _MAX_WAIT),
            retry=tenacity.retry_if_exception_type(_TransientError) | tenacity.retry_if_result(lambda text: not text),
            retry_error_callback=self._give_up,
        )
        return retrying(self._ask, request)

    def _give_up(self, state: tenacity.RetryCallState) -> str:
        """Its error is chained to no earlier one, and so holds no request with the key in its headers."""
        if failure := _failure(state):
            attempts = f"{state.attempt_number} attempts" if state.attempt_number > 1 else "1 attempt"
            raise InputError(f"After {attempts}, {self._host} {failure}.")
        return ""

    def _ask(self, request: dict[str, Any]) -> str:
        status, headers, body = self._post(request)
        if status == 200:
            return _sentence(body)
        if 300 <= status < 400:
            raise InputError(f"{self._host} answered with a redirect, which is not followed; give the final URL.")
        if status in (401, 403):  # Their text often quotes a part of the key, which redaction would miss.
            raise InputError(f"{self._host} refused access (HTTP {status}); put a valid key in {KEY_VARIABLE}.")
        cause = f"answered HTTP {status}{_explanation(body)}"
        if status == 402 or (status == 429 and any(sign in body.lower() for sign in _NO_QUOTA)):
            raise InputError(f"{self._host} {cause}; the account has no quota left, so add credit or use another key.")
        if status in (408, 429) or status >= 500:
            raise _TransientError(f"{cause}; try again later", _asked_wait(headers))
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
                        raise _TransientError(f"sent a reply of over {_MAX_BYTES} bytes; check the URL")
                return response.status_code, response.headers, body
        except (requests.Timeout, urllib3.exceptions.TimeoutError):
            raise _TransientError(f"did not answer within {self._timeout:g} s; raise the time-out") from None
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            cause = f"could not be reached or broke off ({type(error).__name__}); check the URL and the server"
            raise _TransientError(cause) from None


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


def _failure(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _is_loopback(url: str) -> bool:
    # By the parser that makes the connection, since parsers disagree on odd URLs.
    with contextlib.suppress(ValueError):
        host = (urllib3.util.parse_url(url).host or "").strip("[]")
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


def _check_key_is_safe(url: str) -> None:
    if _key() and url.startswith("http:") and not _is_loopback(url):
        raise InputError(f"http:// would send the key in the clear; use https:// or a tunnel, or unset {KEY_VARIABLE}.")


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


def _sentence(body: bytes) -> str:
    try:
        choice = json.loads(body)["choices"][0]
        message, ending = choice["message"], choice.get("finish_reason")
        content = message.get("content") or ""
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        text = _redact("".join(part["text"] for part in parts if part["type"] == "text"))
        refused = message.get("refusal") or any(part["type"] == "refusal" for part in parts)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        cause = f"sent something other than a chat completion{_explanation(body)}; check the URL"
        raise _TransientError(cause) from None
    if refused or ending in ("content_filter", "refusal") or replies.is_refusal(text):
        raise _TransientError("refused to give a command; choose another model")
    cut_off = ending in ("length", "max_tokens", "model_length")
    if not (sentence := replies.sentence_of(text, cut_off)) and cut_off:
        raise _TransientError("cut its reply off at the limit on tokens; raise max_tokens in the options")
    return sentence


def _asked_wait(headers: Mapping[str, str]) -> float:
    """The seconds that the server asks for: in milliseconds, in seconds, or as a date."""
    for name, unit in ("retry-after-ms", 1e-3), ("x-ms-retry-after-ms", 1e-3), ("Retry-After", 1.0):
        with contextlib.suppress(ValueError):
            return max(0.0, float(headers.get(name, "")) * unit)
    with contextlib.suppress(ValueError, OverflowError):
        date = email.utils.parsedate_to_datetime(headers.get("Retry-After", ""))
        return (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return 0.0


def _explanation(body: bytes) -> str:
    """The server's own message, if it gave one."""
    with contextlib.suppress(ValueError, RecursionError):
        if message := _message(json.loads(body)):
            return f" ({_redact(message)[:200]!r})"
    return ""


def _message(error: Any) -> str:
    if isinstance(error, dict):
        return next(filter(None, (_message(error.get(key)) for key in _MESSAGE_KEYS)), "")
    if isinstance(error, list):
        return "; ".join(filter(None, map(_message, error)))
    return error if isinstance(error, str) else ""
