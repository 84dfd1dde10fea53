import base64
import dataclasses
import io
import re
import shutil

from PIL import Image

import hrl_lang
from hrl_lang import envs
from hrl_lang.reports import episodes, page
from hrl_lang.training import evaluation


def test_a_recording_is_the_first_level_of_evaluation(shipped):
    recording = episodes.record(shipped, "KeyChoice", seed=0)
    assert recording.success == bool(evaluation.evaluate(shipped, 1, seed=0).successes["KeyChoice"])
    assert [step for step, _ in recording.transcript] == list(range(0, recording.steps, 8))
    assert recording.sentence_at(15) == recording.transcript[1][1]
    assert (
        recording.states[0].scene.apple_present.sum() - recording.states[-1].scene.apple_present.sum()
        == recording.success
    )


def test_the_report_needs_no_other_file(debug_run):
    html = (debug_run / "report.html").read_text()
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)', html))
    assert html.count("data:image/gif") == len(envs.TASKS) and html.count("data:image/svg") == 2


def test_a_long_episode_is_sped_up(debug_run, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_MAX_FRAMES", 5)
    run = shutil.copytree(debug_run, tmp_path / "run")
    page.write(run, hrl_lang.load(run))
    gifs = re.findall(r'image/gif;base64,([^"]*)', (run / "report.html").read_text())
    # Every fourth of the 16 steps, and the end.
    assert [Image.open(io.BytesIO(base64.b64decode(gif))).n_frames for gif in gifs] == [5] * len(envs.TASKS)


def test_text_in_the_report_stays_text(debug_run, tmp_path, monkeypatch):
    record = episodes.record
    said = [(0, "<script>alert(1)</script>")]
    monkeypatch.setattr(episodes, "record", lambda *given: dataclasses.replace(record(*given), transcript=said))
    run = shutil.copytree(debug_run, tmp_path / "<img src=x>")
    page.write(run, hrl_lang.load(run))
    html = (run / "report.html").read_text()
    assert "&lt;script&gt;" in html and "<script" not in html and "<img src=x" not in html
