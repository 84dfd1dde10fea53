import base64
import dataclasses
import io
import re
import shutil

import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image
from playwright.sync_api import sync_playwright

import hrl_lang
from hrl_lang import envs
from hrl_lang.reports import curves, episodes, page, video
from hrl_lang.training import evaluation, folder


def test_a_recording_is_the_first_level_of_evaluation(shipped):
    recording = episodes.record(shipped, "KeyChoice", seed=0)
    assert recording.success == bool(evaluation.evaluate(shipped, 1, seed=0).successes["KeyChoice"])
    steps, orders = zip(*recording.transcript, strict=True)
    assert steps[0] == 0 and all(step % 8 == 0 for step in steps)
    assert all(map(str.__ne__, orders, orders[1:]))  # A standing order is not listed again.
    assert [recording.sentence_at(steps[1] + later) for later in (-1, 0, 7)] == [orders[0], orders[1], orders[1]]
    assert (
        recording.states[0].scene.apple_present.sum() - recording.states[-1].scene.apple_present.sum()
        == recording.success
    )


def test_the_report_needs_no_other_file(debug_run):
    html = (debug_run / "report.html").read_text()
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)', html))
    assert html.count("data:image/gif") == len(envs.TASKS) and html.count("data:image/svg") == len(envs.TASKS) + 2


@pytest.mark.slow
def test_a_phone_shows_the_charts_at_nearly_full_size(debug_run):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        phone = browser.new_page(viewport={"width": 390, "height": 664}, is_mobile=True, has_touch=True)
        phone.goto((debug_run / "report.html").as_uri())
        scales = phone.eval_on_selector_all("[src^='data:image/svg']", "all => all.map(c => c.width / c.naturalWidth)")
        assert scales and min(scales) > 0.9 and phone.evaluate("document.documentElement.scrollWidth") == 390


@pytest.fixture(scope="module")
def rewritten(debug_run, tmp_path_factory):
    """The report of a run with markup in its name and its sentences, where a video may have five frames."""
    record, said = episodes.record, [(0, "<script>alert(1)</script>")]
    run = shutil.copytree(debug_run, tmp_path_factory.mktemp("report") / "<img src=x>")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "_MAX_FRAMES", 5 * len(envs.TASKS))
        patch.setattr(episodes, "record", lambda *given: dataclasses.replace(record(*given), transcript=said))
        page.write(run, hrl_lang.load(run), folder.read_evaluation(run))
    return (run / "report.html").read_text()


def test_a_long_episode_is_sped_up(rewritten):
    gifs = re.findall(r'image/gif;base64,([^"]*)', rewritten)
    # Every fourth of the 16 steps, and the end.
    assert [Image.open(io.BytesIO(base64.b64decode(gif))).n_frames for gif in gifs] == [5] * len(envs.TASKS)


def test_text_in_the_report_stays_text(rewritten):
    assert "&lt;script&gt;" in rewritten and "<script" not in rewritten and "<img src=x" not in rewritten


@pytest.mark.parametrize(("one", "other"), [("鍵を取る", "扉を開く"), ("x" * 90 + "a", "x" * 90 + "b")])
def test_captions_keep_any_script_and_long_words(one, other):
    gifs = [video.to_gif([video.Frame(np.zeros((4, 4, 3), np.uint8), text, "", "")], 0.1) for text in (one, other)]
    assert gifs[0] != gifs[1]


def test_forty_labels_do_not_overlap(monkeypatch):
    said = [(step, f"sentence {step}") for step in range(40)]
    recording = episodes.Recording(None, "task", [None] * 41, said, True, 1.0, paid=(0.025,) * 40)
    monkeypatch.setattr(curves, "svg", lambda figure: figure)
    (figure := curves.payments(recording)).draw_without_rendering()
    boxes = [Text.get_window_extent(label) for label in figure.axes[0].texts]
    assert len(boxes) == 40 and all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_metrics_that_were_cut_before_any_evaluation_give_no_curves():
    rows = [{"stage": "high", "update": 1, "env_steps": 0}]
    assert curves.success_by_task(rows) == curves.cloning_losses(rows) == curves.success_by_task([]) == []
