"""Frames per second that the pages of `hrl-lang serve` draw, with the server and Chromium on one machine.

Each Solver holds a key that turns the avatar, so that every frame is new. It needs the `test` extra and chromium.
"""

import shutil
import subprocess
import sys

from playwright.sync_api import Browser, sync_playwright

from experiments.benchmarks.timing import Results

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Counts the screen's refreshes that show a new picture.
_COUNT = """() => {
  const pen = document.getElementById("view").getContext("2d"), draw = pen.drawImage.bind(pen);
  let fresh = false, shown = 0;
  const start = performance.now(), tick = () => { shown += fresh; fresh = false; requestAnimationFrame(tick); };
  pen.drawImage = (...given) => { draw(...given); fresh = true; };
  window.rate = () => 1000 * shown / (performance.now() - start);
  tick();
}"""


def measure(browser: Browser, links: list[str], pairs: int, seconds: float) -> list[float]:
    """The rate of every page."""
    pages = []
    for link in links * pairs:
        pages.append(browser.new_page())
        pages[-1].goto(link)
        pages[-1].click("#lobby button")
    for solver in pages[1::2]:
        solver.wait_for_selector("#game")
        solver.keyboard.down("ArrowLeft")
    for page in pages:
        page.evaluate(_COUNT)
    pages[0].wait_for_timeout(1000 * seconds)
    rates = [page.evaluate("() => window.rate()") for page in pages]
    for setter in pages[::2]:
        setter.click("#leave")
        setter.click("#answers .primary")
    for page in pages:
        page.close()
    return rates


def frame_rates(tiny: bool) -> Results:
    """Of the slowest page."""
    chromium = shutil.which("chromium") or sys.exit("There is no chromium on PATH; install it.")
    command = [sys.executable, "-c", "from hrl_lang.cli.main import run; run()", "serve", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            assert server.stdout
            links = [server.stdout.readline().split()[1] for _ in range(3)][:2]
            browser = playwright.chromium.launch(executable_path=chromium, args=_QUIET)
            for pairs in (1, 2):
                yield f"{pairs}_pairs_frames_per_second", min(measure(browser, links, pairs, 1 if tiny else 10))
        finally:
            server.terminate()


if __name__ == "__main__":
    sys.exit("This is now a case of another command; run `python -m experiments.benchmarks.speed --cases=browser`.")
