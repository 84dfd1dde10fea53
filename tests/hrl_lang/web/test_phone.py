"""The pages on a small touch screen."""

import pytest
from playwright.sync_api import expect

from hrl_lang.envs import worlds
from tests.hrl_lang.web.test_study import one_picture_a_turn, start  # noqa: F401

pytestmark = pytest.mark.slow
# Those that are not whole on the screen, lie under something else, or are too small for a finger.
MISFITS = """selector => [...document.querySelectorAll(selector)].filter(one => one.checkVisibility()).filter(one => {
  const { left, right, top, bottom, width, height } = one.getBoundingClientRect();
  const outside = left < 0 || top < 0 || right > innerWidth + 0.5 || bottom > innerHeight + 0.5;
  const covered = [top + 2, bottom - 2].some(y => !one.contains(document.elementFromPoint(left + width / 2, y)));
  return outside || covered || (one.matches("button") && Math.min(width, height) < 44);
}).map(one => one.id || one.textContent)"""
BADGES_ARE_APART = """() => {
  [hand.textContent, clock.textContent] = ["a key is in reach", "waiting at step 1000 of 1200"];
  const [one, other] = [hand, clock].map(badge => badge.getBoundingClientRect());
  return one.right <= other.left || one.bottom <= other.top;
}"""


@pytest.mark.parametrize("env", [None, "gymnasium:MiniGrid-Empty-5x5-v0"])
def test_a_phone_shows_the_view_the_controls_and_the_result_on_one_screen(env, serve, new_computer, eventually):
    site = serve(agent=None, world=worlds.open_world({}, env), tasks=()) if env else serve()
    phone = new_computer(viewport={"width": 390, "height": 664}, has_touch=True, is_mobile=True)

    def check(page, selector):
        for width, height in [(844, 390), (667, 375), (667, 320), (390, 664)]:
            page.set_viewport_size({"width": width, "height": height})
            page.wait_for_function(f"() => innerWidth === {width} && innerHeight === {height}")
            assert page.evaluate("document.documentElement.scrollHeight") <= height
            assert page.evaluate(MISFITS, selector) == [], (width, height)
            assert page.locator("#view").bounding_box()["height"] >= 200
            assert page.evaluate(BADGES_ARE_APART), (width, height)

    page = start(phone.visit(site.links["solo"], "a-rather-long-pseudonym-for-one"))
    expect(page.locator("#game")).to_be_visible()  # A tap that has to be tried again scrolls the panel.
    page.tap("#controls >> text=forward")
    expect(page.locator("#clock")).not_to_contain_text("step 0")
    assert not {"mouse", "Enter", "Esc", "key"} & set(page.inner_text("#hint").replace(",", "").split())
    check(page, "#view, #hint, #sentence, button")
    if not env:
        (game,) = site.lobby.games
        record, touch = game.episode.record, phone.context.new_cdp_session(page)
        yaw = record.state.scene.yaw
        for kind, places in [("Start", [250]), ("Move", [200]), ("Move", [150]), ("End", [])]:
            points = [{"x": x, "y": 200} for x in places]
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        page.tap("#sentence")
        expect(page.locator("#sentence")).to_be_focused()  # The first tap after a flick counts.
        eventually(lambda: record.state.scene.yaw > yaw + 0.2)
    page.tap("#finish")
    expect(page.locator("#fate")).to_have_text("Saved.")
    check(page, "#ending, #fate, #next, #leave")
    if not env:
        page = start(phone.visit(site.links["setter"], "bob"), setter="agent", solver="agent")
        expect(page.locator("#game")).to_be_visible()
        page.tap("#menu >> text=move back")
        expect(page.locator("#hand-back")).to_be_visible()
        check(page, "#view, #sentence, #menu, .row button")
