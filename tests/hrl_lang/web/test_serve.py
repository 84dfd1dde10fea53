import signal
import socket
import subprocess
import sys

import pytest

from hrl_lang.cli.main import main
from hrl_lang.demos import store
from hrl_lang.web import settings

TEXT = "Étude\n\nI agree, 100 %."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.filterwarnings("ignore:.*Windows-1252")
def test_texts_open_as_editors_save_them(encoding, tmp_path):
    (tmp_path / "consent.txt").write_text(TEXT + "\n", encoding, newline="\r\n")
    (tmp_path / "names.txt").write_text("Zoë \n\nP01\n", encoding, newline="\r\n")
    assert settings.read_text(tmp_path / "consent.txt") == TEXT
    assert settings.read_pseudonyms(tmp_path / "names.txt") == ("zoë", "p01")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--port=70000", "--port"),
        ("--port=TAKEN", "choose another --port"),
        ("--host=0.0.0.0", "add the address that people will open"),
        ("--url=lab.example.org", "--url must be"),
        ("--url=https://example.org/lab?x=1", "--url must be"),
        ("--url=https://example.org/{lab}", "a path may have"),
        ("--url=https://example.org/lab/..", "a path may have"),
        ("--run=missing --out=new", "no run in missing"),
        ("--tasks=KeyChoice,Maze --out=new", "Unknown task 'Maze'"),
        ("--seed=-1 --out=new", "seed must be"),
        ("--time_limit=0", "--time_limit"),
        ("--out=", "--out is empty"),
        ("--out=.", "already holds other files"),
        ("--out=empty.txt", "is a file"),
        ("--consent=form.pdf", "add --out"),
        ("--out=new --consent=missing.txt", "missing.txt: No such file"),
        ("--out=new --consent=empty.txt", "empty.txt is empty"),
        ("--out=new --consent=form.pdf", "not plain text"),
        ("--out=new --pseudonyms=table.csv", "table.csv, line 2"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(flags, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    present = {"empty.txt": "\n", "form.pdf": "%PDF-1.7", "table.csv": "\np01,setter"}
    for name, content in present.items():
        (tmp_path / name).write_text(content)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--port=0", *flags.replace("TAKEN", str(taken.getsockname()[1])).split()]) != 0
    out, err = capsys.readouterr()
    assert not out and message in err and err.count("\n") == 1
    assert {path.name for path in tmp_path.iterdir()} == set(present)


@pytest.mark.slow
def test_two_servers_share_a_folder_and_a_killed_one_loses_nothing(tmp_path, open_page):
    (tmp_path / "consent.txt").write_text(TEXT, "utf-16")
    flags = ["serve", "--port=0", f"--out={tmp_path / 'set'}", f"--consent={tmp_path / 'consent.txt'}"]
    # A scripted page answers beats only while it is being read, and a server drops the keys of a silent one.
    patient = "from hrl_lang.web import visitor; visitor._SILENT_BEATS = float('inf')"
    command = [sys.executable, "-c", f"{patient}; from hrl_lang.cli.main import run; run()", *flags]
    servers = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    try:
        links = [dict(server.stdout.readline().split() for _ in range(3))["Solo:"] for server in servers]
        assert all(link.startswith("http://127.0.0.1:") for link in links)
        pages = [open_page(link) for link in links]
        for number, page in enumerate(pages):
            page.send("consent", name=f"test-{number}", returning=False)
            page.join().until(screen="game")
            page.tap()
            page.until(step=8)
        for page in pages:
            page.send("finish")
        for page in pages:
            page.until(fate="saved")
        servers[0].kill()
        servers[1].send_signal(signal.SIGINT)
        pages[1].until("closed")
        logs = "".join(server.communicate()[1] for server in servers)
    finally:
        for server in servers:
            server.kill()
    assert [server.returncode for server in servers] == [-signal.SIGKILL, 0]
    assert "Traceback" not in logs and not [link for link in links if link.split("#")[1] in logs]
    recorded = sorted(
        (episode.solver.name, episode.solver.consent) for episode in store.load(tmp_path / "set").episodes
    )
    assert recorded == [("test-0", TEXT), ("test-1", TEXT)]
