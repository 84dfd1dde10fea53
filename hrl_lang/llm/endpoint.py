"""A speaker behind an OpenAI-compatible chat endpoint."""

import ipaddress
import json
import math
import os
import time
from collections.abc import Mapping
from typing import Any

import httpx2
import openai

from hrl_lang.errors import InputError, check_count, check_number, check_type
from hrl_lang.llm import replies
from hrl_lang.llm.history import History

KEY_VARIABLE = "HRL_LANG_API_KEY"  # A provider's own variable would send its key to any URL without the user asking.
_SHORTEST_SECRET = 8  # Servers that need no key are often given one such as "x" or "key", which commands contain.
_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}


class Endpoint:
    """Asks `model` at `url`, such as "http://localhost:8000/v1", with the key in `HRL_LANG_API_KEY` if that is set.

    OpenAI's client waits `timeout` seconds for the server, and repeats a failed request up to `retries` times. A reply
    that is empty, cut off or a refusal is asked for again as often, after `backoff` seconds and then twice as long each
    time. If the last reply is empty it says nothing; any other failure is an `InputError`. `options` are further
    fields of the request.

    Each turn sends the whole chat, so a lost episode sends on the order of 100,000 tokens. No temperature or token
    limit is sent unless `options` has one. With a key, an `http://` URL is refused unless its host is this machine.
    Redirects are not followed, the client's `OPENAI_` variables are ignored, and the key is never logged or stored. It
    has been tested only with a mock server.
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
        self.name, self._url, self._backoff, self._options = model, _parse(url), backoff, dict(options or {})
        try:
            json.dumps(self._options, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"The options must be JSON values: {error}.") from None
        _key_for(self._url)  # Refuses an unsafe key before any play.
        self._client = openai.OpenAI(
            api_key="set by _authorize",
            base_url=self._url.copy_with(path=self._url.path.rstrip("/").removesuffix("/chat/completions"), query=None),
            default_query=dict(self._url.params),
            timeout=timeout,
            max_retries=retries,
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=self._url.scheme == "https" or not _is_loopback(self._url),  # A proxy would see the key.
                event_hooks={"request": [_authorize]},
            ),
        )

    def __call__(self, history: History) -> str:
        for attempt in range(self._client.max_retries + 1):
            if attempt:
                time.sleep(min(self._backoff * 2 ** (attempt - 1), 60))
            text, ending = self._ask(history)
            cut_off = ending in ("length", "max_tokens", "model_length")
            refused = ending in ("content_filter", "refusal") or replies.is_refusal(text)
            if not refused and (sentence := replies.sentence_of(text, cut_off)):
                return sentence
            if ending in ("tool_calls", "function_call"):
                raise self._error("called a tool and gave no command; leave tools out of the options")
        if refused:
            raise self._error("refused to give a command; choose another model")
        if cut_off:
            raise self._error("cut its reply off at the limit on tokens; raise max_completion_tokens in the options")
        return ""

    def _ask(self, history: History) -> tuple[str, str | None]:
        """Returns the reply's text, and why it ended."""
        key, body = _key_for(self._url), {"model": self.name, "messages": history.messages(), **self._options}
        try:
            reply = self._client.post("/chat/completions", body=body, cast_to=httpx2.Response)
            choice = reply.json()["choices"][0]
            content = choice["message"].get("content") or ""
            parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
            text = "".join(part["text"] for part in parts if part["type"] == "text")
            refused = choice["message"].get("refusal") or any(part["type"] == "refusal" for part in parts)
            ending = "refusal" if refused else choice.get("finish_reason")
            return text.replace(key, "[key]") if len(key) >= _SHORTEST_SECRET else text, ending
        except openai.APITimeoutError:
            cause = f"did not answer within {self._client.timeout:g} s; raise the time-out"
        except openai.APIConnectionError:
            cause = "could not be reached or broke off; check the URL and the server"
        except openai.AuthenticationError:
            cause = f"refused access (HTTP 401); put a valid key in {KEY_VARIABLE}"
        except openai.APIStatusError as error:
            cause = f"answered HTTP {error.status_code}: {_quote(error.response.text, key)}"
            if error.response.is_redirect:
                cause = "answered with a redirect, which is not followed; give the final URL"
        except (ValueError, LookupError, TypeError, AttributeError):
            cause = f"sent something other than a chat completion ({_quote(reply.text, key)}); check the URL"
        raise self._error(cause)  # Not inside `except`: the client's error holds the request, and so the key.

    def _error(self, cause: str) -> InputError:
        """Names only the host, since the rest of the URL may hold a secret."""
        return InputError(f"{self._url.netloc.decode()} {cause}.")


def _parse(text: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or "%" in url.host or (url.port or 0) not in range(2**16):
        raise InputError("The endpoint's URL is not valid; give one such as http://localhost:8000/v1.")
    if url.userinfo:
        raise InputError(f"The endpoint's URL holds a user or a password; put the key in {KEY_VARIABLE} instead.")
    return url


def _is_loopback(url: httpx2.URL) -> bool:
    try:
        return url.host == "localhost" or ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        return False


def _key_for(url: httpx2.URL) -> str:
    """Reads and checks the API key. It is read at each use, so that no object holds it."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):  # The HTTP library's own refusal would quote it.
        raise InputError(f"{KEY_VARIABLE} has a line break or a character outside ASCII; set it to the key alone.")
    if key and url.scheme == "http" and not _is_loopback(url):
        raise InputError(f"http:// would send the key in the clear; use https:// or a tunnel, or unset {KEY_VARIABLE}.")
    return key


def _authorize(request: httpx2.Request) -> None:
    """Sends our key alone. The client adds headers from the OPENAI_ variables, which are not for other servers."""
    for name in set(request.headers) - _HEADERS:
        del request.headers[name]
    if key := _key_for(request.url):
        request.headers["Authorization"] = f"Bearer {key}"


def _quote(text: str, key: str) -> str:
    """Returns a server's text on one line. Servers echo a key's two ends, so any word that has one is hidden."""
    ends = (key[:4], key[-4:]) if len(key) >= _SHORTEST_SECRET else ()
    words = ["[key]" if any(end in word for end in ends) else word for word in text.split()]
    return "".join(filter(str.isprintable, " ".join(words)[:300]))
