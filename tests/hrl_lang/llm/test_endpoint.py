import logging
import socket
import traceback

import pytest

from hrl_lang import InputError, llm
from hrl_lang.llm.endpoint import KEY_VARIABLE

pytestmark = pytest.mark.usefixtures("waits")
HISTORY = llm.History(("first view", "second view"), ("turn left",))


def status(code, body=b"", headers=()):
    return lambda handler: handler.send(code, body, headers)


def completion(content, ending="stop", **fields):
    return status(200, {"choices": [{"message": {"content": content, **fields}, "finish_reason": ending}]})


def hang(handler):
    handler.server.closing.wait()


def break_off(handler):
    handler.send(200, b'{"choi', {"Content-Length": 100})


@pytest.mark.parametrize("suffix", ["", "/", "/chat/completions"])
def test_it_posts_the_history_as_a_chat(serve, suffix):
    server = serve("Sure!\n\n**Command:** drop it\nThat frees the hand.")
    assert llm.Endpoint(f"{server.url}{suffix}?v=2", "tiny", options={"temperature": 0})(HISTORY) == "drop it"
    (request,) = server.seen
    assert request.path == "/v1/chat/completions?v=2" and "Authorization" not in request.headers
    assert request.body == {"model": "tiny", "messages": HISTORY.messages(), "temperature": 0}


def test_content_may_come_in_parts(serve):
    server = serve([{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "drop it"}])
    assert llm.Endpoint(server.url, "tiny")(HISTORY) == "drop it"


def test_it_backs_off_until_it_gets_a_sentence(serve, waits):
    server = serve("", completion("pick", "length"), completion("pick", "content_filter"), "drop it")
    assert llm.Endpoint(server.url, "tiny", backoff=0.5)(HISTORY) == "drop it"
    assert waits == [0.5, 1, 2]


def test_the_server_says_whether_and_when_to_try_again(serve, waits):
    again = status(400, headers={"x-should-retry": "true"})
    server = serve(status(429, headers={"Retry-After": "7"}), status(409), again, "drop it")
    assert llm.Endpoint(server.url, "tiny")(HISTORY) == "drop it" and waits[0] == 7


@pytest.mark.parametrize(
    ("answer", "message", "requests"),
    [
        (status(503, b"over\nloaded"), "HTTP 503: over loaded", 3),
        (break_off, "broke off", 3),
        (completion("pick up the", "length"), "raise max_completion_tokens", 3),
        (completion("It is blue.\nCommand: pick up the", "length"), "raise max_completion_tokens", 3),
        (completion(None, refusal="No."), "refused", 3),
        (completion([{"type": "refusal", "refusal": "No."}]), "refused", 3),
        (completion("pick", "content_filter"), "refused", 3),
        ("I'm sorry, but I can't help with that.", "refused", 3),
        (status(200, b"\xff<html>"), "other than a chat completion", 1),
        (status(200, {"choices": []}), "other than a chat completion", 1),
        (status(200, [1]), "other than a chat completion", 1),
        (status(200, {"error": "no credit"}), "no credit", 1),
        (7, "other than a chat completion", 1),
        (completion(None, "tool_calls"), "called a tool", 1),
        (status(500, b"for good", {"x-should-retry": "false"}), "for good", 1),
        (status(401), KEY_VARIABLE, 1),
        (status(403, {"error": {"message": "not in your region"}}), "not in your region", 1),
        (status(404, {"detail": "no such model"}), "no such model", 1),
    ],
    ids=range(18),
)
def test_a_failure_is_named_after_a_bounded_number_of_requests(serve, answer, message, requests):
    server = serve(answer)
    with pytest.raises(InputError, match=f"^127.*{message}.*$"):
        llm.Endpoint(server.url, "tiny", retries=2)(HISTORY)
    assert len(server.seen) == requests


def test_an_attempt_times_out(serve):
    with pytest.raises(InputError, match=r"within 0\.2 s"):
        llm.Endpoint(serve(hang).url, "tiny", timeout=0.2, retries=0)(HISTORY)


@pytest.mark.usefixtures("serve")
def test_a_server_that_is_not_listening_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match=host):
            llm.Endpoint(f"http://{host}", "tiny", timeout=1, retries=0)(HISTORY)


@pytest.mark.parametrize("content", ["", None, " \n", "<think>The key is"])
def test_replies_that_stay_empty_say_nothing(serve, content):
    server = serve(content)
    assert llm.Endpoint(server.url, "tiny", retries=1)(HISTORY) == ""
    assert len(server.seen) == 2


def test_the_providers_own_variables_reach_no_server(serve, monkeypatch):
    for name in "API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID":
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: private")
    server = serve("drop it")
    llm.Endpoint(server.url, "tiny")(HISTORY)
    assert "private" not in str(server.seen[0].headers)


def test_the_key_is_sent_even_if_netrc_has_a_password(serve, key, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv(KEY_VARIABLE, f"{key}\n")
    server = serve("drop it")
    llm.Endpoint(server.url, "tiny")(HISTORY)
    assert server.seen[0].headers["Authorization"] == f"Bearer {key}"


@pytest.mark.parametrize("code", [200, 401, 403, 500])
def test_an_error_never_shows_the_key(serve, key, code, caplog):
    caplog.set_level(logging.DEBUG)
    # The last copy straddles the place where a long message is cut.
    server = serve(status(code, {"error": {"message": f"{key} {key[:8]}*** {'.' * 225} {key}"}}))
    speaker = llm.Endpoint(server.url, "tiny")
    with pytest.raises(InputError) as caught:
        speaker(HISTORY)
    assert key[:8] not in "".join([*traceback.format_exception(caught.value), caplog.text, repr(vars(speaker))])
    assert caught.value.__context__ is None


@pytest.mark.parametrize("code", [302, 307])
def test_the_key_does_not_follow_a_redirect(serve, key, code):
    other = serve("drop it")
    server = serve(status(code, headers={"Location": f"{other.url}/chat/completions"}))
    with pytest.raises(InputError, match="redirect"):
        llm.Endpoint(server.url, "tiny")(HISTORY)
    assert len(server.seen) == 1 and not other.seen


def test_a_broken_key_is_refused_unquoted(serve, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "secret\nvalue")
    with pytest.raises(InputError, match=KEY_VARIABLE) as caught:
        llm.Endpoint(serve("drop it").url, "tiny")
    assert "secret" not in str(caught.value)


def test_a_password_in_the_url_is_refused_unquoted(serve):
    with pytest.raises(InputError, match=KEY_VARIABLE) as caught:
        llm.Endpoint(serve("drop it").url.replace("//", "//me:secret@"), "tiny")
    assert "secret" not in str(caught.value)


def test_a_whole_line_before_the_cut_is_obeyed(serve):
    server = serve(completion("pick up the", "length"), completion("drop it\nsince it is", "length"))
    assert llm.Endpoint(server.url, "tiny")(HISTORY) == "drop it"


@pytest.mark.parametrize("url", ["http://models.invalid/v1", "HTTP://localhost.invalid/v1"])
def test_the_key_never_leaves_the_machine_in_the_clear(url, monkeypatch):
    monkeypatch.setattr("httpx2.Client.send", lambda *_, **__: pytest.fail("A request was made."))
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    keyless = llm.Endpoint(url, "tiny")
    monkeypatch.setenv(KEY_VARIABLE, "made-up")
    llm.Endpoint("https" + url[4:], "tiny")
    for call in lambda: llm.Endpoint(url, "tiny"), lambda: keyless(HISTORY):
        with pytest.raises(InputError, match="in the clear"):
            call()


def test_the_key_for_this_machine_goes_to_no_proxy(serve, key, monkeypatch):
    server, proxy = serve("drop it"), serve("jump")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
    assert llm.Endpoint(server.url, "tiny")(HISTORY) == "drop it"
    assert not proxy.seen
