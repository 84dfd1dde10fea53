import logging
import zipfile

import aiohttp
import pytest

from hrl_lang.demos import store
from hrl_lang.web import SEATS, guard, messages, server
from hrl_lang.web.guard import Guard

pytestmark = pytest.mark.usefixtures("hurry")
POLICY_VIOLATION, TOO_BIG = 1008, 1009


def get(site, path, **headers):
    return site.network.enter(lambda: site.network.client.get(site.server.make_url(path), headers=headers))


def test_a_wrong_token_gets_nothing(serve, open_page):
    site = serve()
    address, token = site.links["setter"].split("#")
    for wrong in ("", token[:-1], f"{token}x", "é\ud800", site.links["solver"].split("#")[1]):
        assert open_page(f"{address}#{wrong}").receive() == {"type": "closed", "code": server.WRONG_TOKEN}
    assert site.open("setter").receive()["type"] == "welcome"


def test_a_page_that_sends_no_token_is_sent_away(serve, network, monkeypatch):
    monkeypatch.setattr(server, "_HELLO_SECONDS", 0)
    site = serve()
    origin = {"Origin": str(site.server.make_url(""))}
    socket = network.enter(lambda: network.client.ws_connect(site.server.make_url("/solo/socket"), headers=origin))
    assert network.do(socket.receive()).data == POLICY_VIOLATION


@pytest.mark.parametrize("origin", ["https://example.org", "http://127.0.0.1:1", "null", "http://[", None])
def test_a_foreign_origin_is_refused_even_with_the_token(origin, serve):
    with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
        serve().open("setter", headers={"Origin": origin} if origin else {})
    assert refusal.value.status == 403


def test_a_foreign_host_is_refused_even_when_the_origin_agrees(serve):
    site = serve()
    assert get(site, "/setter", Host="localhost:9").status == 200
    assert get(site, "/setter", Host="example.org").status == 403
    assert get(site, "/setter", Host="example.org@localhost").status == 403
    with pytest.raises(aiohttp.WSServerHandshakeError):
        site.open("setter", headers={"Host": "example.org", "Origin": "http://example.org"})


@pytest.mark.parametrize(
    ("host", "prefix", "passed_on"), [("lab.example.org", "", ""), ("127.0.0.1", "/a/b", ""), ("127.0.0.1", "/a", "/a")]
)
def test_a_proxy_works_under_the_named_url(host, prefix, passed_on, serve, open_page):
    site = serve(url=f"https://Lab.example.org{prefix}/")
    public, token = site.links["solo"].split("#")
    assert public == f"https://lab.example.org{prefix}/solo"
    headers = {"Host": host, "Origin": "https://lab.example.org"}
    open_page(f"{site.server.make_url(passed_on + '/solo')}#{token}", headers=headers).until("welcome")


def test_each_start_has_new_tokens():
    links = [link for _ in range(2) for link in Guard("::1", None).links(1).values()]
    assert links[0].startswith("http://[::1]:1/setter#")
    assert len({link.split("#")[1] for link in links}) == 2 * len(SEATS)


def test_pages_have_a_strict_policy_and_nothing_else_is_served(serve):
    site = serve()
    for path in ("/", "/solver", "/static/main.js"):
        policy = get(site, path).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
    assert get(site, "/static/..%2Fserver.py").status == 404


def test_an_oversized_message_ends_that_connection_only(serve):
    site = serve()
    setter, solver = site.pair()
    setter.send("say", text="x" * (messages.MAX_SENTENCE + 1))
    assert "at most" in setter.until("notice")["text"]
    setter.send("say", text="x" * messages.MAX_BYTES)
    setter.until("closed", code=TOO_BIG)
    assert solver.until(partner_away=True)["said"] == []


@pytest.mark.parametrize(
    "text",
    [
        "[" * 4000,
        "null",
        '{"type": []}',
        '{"type": "say", "text": 1}',
        '{"type": "choose", "entry": -1}',
        '{"type": "aim", "turn": NaN, "look": 0}',
        '{"type": "keys", "held": [["KeyW"]]}',
    ],
    ids=lambda text: text[:30],
)
def test_a_malformed_message_ends_the_connection(text, serve):
    page = serve().visit("solo")
    page.do(page.socket.send_str(text))
    page.until("closed", code=POLICY_VIOLATION)


def test_sentences_and_messages_are_rate_limited(serve, monkeypatch):
    monkeypatch.setattr(guard, "time", type("Frozen", (), {"monotonic": staticmethod(lambda: 0.0)}))
    setter, solver = serve().pair()
    for _ in range(11):  # With consenting and joining, one more than a burst.
        setter.send("say", text="go")
    assert "Too fast" in setter.until("notice")["text"]
    for _ in range(299):
        solver.send("aim", turn=0, look=0)
    solver.until("closed", code=POLICY_VIOLATION)
    assert len(setter.until(partner_away=True)["said"]) == 10


def test_a_link_gives_only_its_own_role(serve):
    site = serve()
    assert "another role" in site.visit("solver").join("person", "agent").until("notice")["text"]
    assert "another role" in site.visit("setter").join("agent", "person").until("notice")["text"]
    setter, _ = site.pair(room="a")
    setter.tap()
    assert "cannot" in setter.until("notice")["text"]


def test_nobody_plays_without_consent_or_under_an_unknown_pseudonym(serve):
    page = serve(pseudonyms=("p 01",)).open("solo").join()
    assert "consent" in page.until("notice")["text"]
    page.send("consent", name="p02", returning=False)
    assert "pseudonyms" in page.until("notice")["text"]
    page.send("consent", name=" P  01", returning=False)
    page.until("name", name="p 01")


def test_markup_stays_text_and_tokens_stay_out_of_logs_and_recordings(serve, caplog, capsys):
    caplog.set_level(logging.DEBUG, "aiohttp")
    site, markup = serve(), "<img src=x onerror=alert(1)>&amp;"
    setter, solver = site.pair()
    for refused in (f"open {site.links['solver']}", "\x1b[2J", "\ud800"):
        setter.send("say", text=refused)
        setter.until("notice")
    setter.send("say", text=markup)
    solver.until(order=markup)
    solver.tap()
    solver.until(step=8)
    setter.send("finish")
    setter.until(fate="saved")
    assert [said.text for said in store.load(site.out).episodes[0].utterances] == [markup]

    with zipfile.ZipFile(site.out / "shard-00000.npz") as shard:
        written = [shard.read("episodes.json").decode(), (site.out / store.HEADER).read_text()]
    everything = "".join([*written, caplog.text, *capsys.readouterr()])
    assert not [link for link in site.links.values() if link.split("#")[1] in everything]
