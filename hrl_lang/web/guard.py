"""Access control: the links' tokens, the Host and Origin headers, and rate limits.

A token is its link's fragment, so it is in no HTTP request. A message of over 4 kB or of the wrong form ends the
connection. A connection may send 100 messages a second, of which 4 may be sentences.
"""

import dataclasses
import ipaddress
import re
import secrets
import time

from yarl import URL

from hrl_lang.errors import InputError
from hrl_lang.web import SEATS

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_URL = re.compile(r"(?P<origin>\w+://[^/?#]+)(?P<prefix>(/[\w~-][\w.~-]*)*)/?", re.ASCII)


class Guard:
    """Checks requests to a server that listens on `host`, and that people may also reach at `url`."""

    def __init__(self, host: str, url: str | None) -> None:
        parts = _URL.fullmatch(url or "")
        self._host, self._url = host, _origin(parts["origin"]) if parts else None
        self.prefix = parts["prefix"] if parts else ""  # The path under which a proxy shows the pages.
        if url is not None and self._url is None:
            raise InputError(
                f"--url must be an address such as https://lab.example.org/study, not {url!r}; "
                "a path may have letters, digits and -_.~ only."
            )
        if self._url is None and (not host or ((address := _address(host)) and address.is_unspecified)):
            raise InputError(f"--host={host} listens everywhere; add the address that people will open, as --url.")
        self._names = {*_LOOPBACK, self._url.host if self._url else host.lower()}
        self._tokens = {seat: secrets.token_urlsafe(24) for seat in SEATS}

    @property
    def is_local(self) -> bool:
        return self._host == "localhost" or bool((address := _address(self._host)) and address.is_loopback)

    def links(self, port: int) -> dict[str, str]:
        """Returns each seat's link. The token is the fragment, which browsers keep out of requests and proxy logs."""
        base = self._url or URL.build(scheme="http", host=self._host, port=port)
        return {seat: f"{base}{self.prefix}/{seat}#{token}" for seat, token in self._tokens.items()}

    def admits(self, seat: str, token: str) -> bool:
        return seat in SEATS and token.isascii() and secrets.compare_digest(token, self._tokens[seat])

    def finds_token(self, text: str) -> bool:
        """Returns whether `text` holds a token. A pasted link must reach neither a partner nor a recording."""
        return any(token in text for token in self._tokens.values())

    def knows_host(self, host: str) -> bool:
        """Checks the Host header against DNS rebinding. Any port is accepted, since a tunnel may change it."""
        address = _origin(f"http://{host}")
        return address is not None and address.host in self._names

    def knows_origin(self, origin: str, host: str) -> bool:
        """Returns whether a page is this server's. A proxy may have replaced `host`, so `url` is accepted too."""
        address = _origin(origin)
        return address is not None and address in (self._url, _origin(f"http://{host}"))


@dataclasses.dataclass
class RateLimit:
    """A token bucket."""

    per_second: float
    burst: int
    _used: float = 0
    _checked: float = 0

    def take(self) -> bool:
        now = time.monotonic()
        self._used, self._checked = max(0, self._used - (now - self._checked) * self.per_second), now
        if self._used + 1 > self.burst:
            return False
        self._used += 1
        return True


def _origin(text: str) -> URL | None:
    try:
        url = URL(text)
        if url.scheme in ("http", "https") and url.host and url.path == "/" and not url.user:
            return URL.build(scheme=url.scheme, host=url.host, port=None if url.is_default_port() else url.port)
    except ValueError:
        pass
    return None


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
