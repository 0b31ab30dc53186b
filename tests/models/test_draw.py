import http.client
import io
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing

import numpy as np
import pytest
from datafiles import digit_picture
from firefox import firefox
from minigrad_models import draw
from minigrad_models.errors import InputError
from minigrad_models.predict import predict
from minigrad_models.reading.model import shipped_reader
from minigrad_models.saved import SHIPPED, load_model
from PIL import Image
from scenes import saved

import minigrad

SEVEN = [(0.25, 0.2), (0.5, 0.2), (0.75, 0.2), (0.6, 0.5), (0.45, 0.85)]
PNG = saved(digit_picture(3), "PNG")


@pytest.fixture(scope="module")
def server():
    with draw.Server(load_model(), name="<b>runs/mine</b>") as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def test_the_gradient_is_that_of_the_recognisers_winning_score():
    answer = draw.explain(load_model(), PNG)
    assert answer["digit"] == np.argmax(answer["probabilities"]) == 3
    source, gradient = predict(digit_picture(3))[0].digits[0].source, np.array(answer["gradient"])
    columns = 4 * source.frame - 14 + np.arange(32)
    inside = (columns >= 0) & (columns < source.strip.shape[1])
    step = np.zeros_like(source.strip)
    step[:, columns[inside]] = 0.01 * gradient[:, inside] / np.linalg.norm(gradient)
    above, below = (
        shipped_reader().scores([source.strip + way * step])[0][source.frame, 3] for way in (1, -1)
    )
    assert (above - below) / 0.02 == pytest.approx(np.linalg.norm(gradient), rel=0.15)


def test_the_gradient_is_that_of_a_classifiers_winning_score():
    model = load_model(SHIPPED)  # Named by its file, it counts as a model of the user's.
    answer = draw.explain(model, PNG)
    assert answer["digit"] == np.argmax(answer["probabilities"]) == 3
    seen, gradient = np.array(answer["seen"], np.float32), np.array(answer["gradient"], np.float32)
    step = 0.01 * gradient / np.linalg.norm(gradient)
    above, below = model(minigrad.tensor(np.stack([seen + step, seen - step])))[:, 3].tolist()
    assert (above - below) / 0.02 == pytest.approx(np.linalg.norm(gradient), rel=0.15)


@pytest.mark.parametrize(
    ("method", "path", "body", "headers", "status"),
    [
        ("GET", "/", None, {}, 200),
        ("POST", "/read", PNG, {}, 200),
        ("POST", "/read?x=left", PNG, {}, 400),
        ("GET", "/draw.py", None, {}, 404),
        ("GET", "/", None, {"Host": "elsewhere.invalid"}, 403),
        ("POST", "/read", None, {"Origin": "http://elsewhere.invalid"}, 403),
        ("POST", "/read", None, {"Content-Length": str(draw.MAX_BYTES + 1)}, 413),
        ("POST", "/read", None, {"Content-Length": "-1"}, 411),
        ("POST", "/read", b"not a picture", {}, 400),
        ("POST", "/read", saved(Image.new("1", (2000, 2000)), "PNG"), {}, 400),
    ],
    ids=range(10),
)
def test_requests(server, method, path, body, headers, status):
    assert server.server_address[0] == "127.0.0.1"
    with closing(http.client.HTTPConnection(*server.server_address)) as connection:
        connection.request(method, path, body, headers)
        with connection.getresponse() as response:
            assert response.status == status


def test_a_port_in_use(server):
    with pytest.raises(InputError, match="try another --port"):
        draw.Server(server.model, server.server_port)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_prints_its_address_and_stops_quietly():
    # A shell that runs the tests in the background has them ignore SIGINT, and their children too.
    code = "import runpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    code += "runpy.run_module('minigrad_models', run_name='__main__')"
    command = [sys.executable, "-c", code, "draw", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        first = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert first.startswith(b"draw at http://127.0.0.1:")
        assert (process.stdout.read(), process.wait()) == (b"", 0)


def on_pad(page, points):
    box = page.locator("#pad").bounding_box()
    return [
        {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]} for x, y in points
    ]


def stroke(page, points):
    first, *rest = on_pad(page, points)
    page.mouse.move(**first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(**point, steps=2)
    page.mouse.up()


def verdict(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page.inner_text("#verdict")


def painted_pixels(page, canvas):
    return page.locator(canvas).evaluate(
        "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.filter(Boolean).length"
    )


def test_drawing_with_a_mouse(server, browser):
    page = browser.new_page()
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.goto(server.url)
    stroke(page, SEVEN)

    assert verdict(page) == "Read as 7"
    shown = page.locator("#chances span:last-child").all_inner_texts()
    percents = [float(text.removesuffix("%")) for text in shown]
    assert (len(percents), np.argmax(percents)) == (10, 7)
    assert sum(percents) == pytest.approx(100, abs=2)
    assert painted_pixels(page, "#gradient") > 200

    page.click("#undo")
    assert verdict(page) == "No digit yet"
    assert painted_pixels(page, "#gradient") == painted_pixels(page, "#pad") == 0
    assert not errors
    assert all(url.startswith(server.url) for url in requests)


def touch(screen, points, start):
    """A finger's stroke that reaches a point every 8 ms, however busy the machine is."""
    first, *rest = points
    events = [("touchStart", [first]), *(("touchMove", [at]) for at in rest), ("touchEnd", [])]
    for index, (kind, fingers) in enumerate(events):
        event = {"type": kind, "touchPoints": fingers, "timestamp": start + 0.008 * index}
        screen.send("Input.dispatchTouchEvent", event)


def test_drawing_with_a_finger_and_tapping_clear_straight_after_a_flick(server, browser):
    size = {"width": 360, "height": 700}
    with browser.new_context(viewport=size, has_touch=True, is_mobile=True) as phone:
        page = phone.new_page()
        page.goto(server.url)
        screen = phone.new_cdp_session(page)
        touch(screen, on_pad(page, SEVEN), time.time())
        assert verdict(page) == "Read as 7"
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        clear = page.locator("#clear").bounding_box()
        flick = on_pad(page, [(0.8, y) for y in np.linspace(0.1, 0.9, 6)])
        touch(screen, flick, start := time.time())
        touch(screen, [{"x": clear["x"] + 10, "y": clear["y"] + 10}], start + 0.1)
        page.wait_for_selector("text=No digit yet", timeout=10_000)
        assert painted_pixels(page, "#pad") == 0


def test_drawing_in_firefox(server):
    with firefox() as tab:
        tab.goto(server.url, (1100, 800))

        def answer():
            tab.browser.timeout.implicit = 60  # Seconds that a search waits for its element.
            return tab.text("body[aria-busy=false] #verdict")

        tab.stroke("#pad", [(0.1, 0.3), (0.4, 0.3), (0.2, 0.7)], "mouse")
        tab.stroke("#pad", [(0.42, 0.69)], "mouse")
        tab.stroke("#pad", [(0.6, 0.3), (0.9, 0.3), (0.7, 0.7)], "touch")
        assert (answer(), tab.text(".winner span")) == ("Read as 7.7", "7")
        tab.click("#clear")
        assert answer() == "No digit yet"
        tab.click("#undo")
        assert answer() == "Read as 7.7"
        # The page's security policy forbids the `eval` that `tab.errors` uses.
        assert tab.browser.execute_script("return window.errors", sandbox=None) == []


@pytest.fixture
def page(server, browser):
    with browser.new_page() as page:
        page.goto(server.url)
        yield page


def test_a_number_and_the_choice_of_its_digit(page):
    stroke(page, [(0.1, 0.3), (0.4, 0.3), (0.2, 0.7)])
    stroke(page, [(0.7, 0.3), (0.7, 0.7)])
    assert verdict(page) == "Read as 71"
    assert page.inner_text(".winner span") == "1"
    page.click("#digits button")
    assert (verdict(page), page.inner_text(".winner span")) == ("Read as 71", "7")
    assert page.inner_text("#model") == "<b>runs/mine</b> (reader)"


def test_a_click_makes_a_point(page):
    stroke(page, [(0.1, 0.3), (0.4, 0.3), (0.2, 0.7)])
    stroke(page, [(0.42, 0.69)])
    stroke(page, [(0.6, 0.3), (0.9, 0.3), (0.7, 0.7)])
    assert verdict(page) == "Read as 7.7"


def test_the_page_says_why_the_server_failed_and_follows_its_model(page, server, monkeypatch):
    def fail(*_):
        raise RuntimeError("<i>broken</i>")

    with monkeypatch.context() as patch:
        patch.setattr(draw, "explain", fail)
        patch.setattr(server, "handle_error", lambda *_: None)
        stroke(page, SEVEN)
        assert "<i>broken</i>" in verdict(page)
    monkeypatch.setattr(server, "model_name", "another")
    stroke(page, [SEVEN[0]])
    assert (verdict(page), page.inner_text("#model")) == ("Read as 7", "another")


def test_digits_that_touch(page):
    stroke(page, [(0.15, 0.3), (0.5, 0.3), (0.28, 0.7)])
    turn = np.linspace(0, 2 * np.pi, 24)
    stroke(page, zip(0.56 + 0.13 * np.sin(turn), 0.5 - 0.2 * np.cos(turn)))
    assert verdict(page).endswith(" 70")


def test_a_letter_is_not_sure(page):
    stroke(page, [(0.2, 0.8), (0.5, 0.15), (0.8, 0.8)])
    stroke(page, [(0.3, 0.58), (0.7, 0.58)])
    assert verdict(page) == "This is no digit"
    assert not page.locator(".winner").count()


def test_selected_text_does_not_cut_strokes_and_clear_can_be_undone(page):
    page.keyboard.press("Control+a")
    stroke(page, SEVEN)
    assert verdict(page) == "Read as 7"
    page.click("#clear")
    page.click("#undo")
    assert verdict(page) == "Read as 7"


def test_keys_clear_and_undo_and_a_late_answer_is_not_shown(page, server):
    stroke(page, SEVEN)
    assert verdict(page) == "Read as 7"
    with server.model_lock:  # which holds up every answer
        with page.expect_request(lambda request: request.method == "POST"):
            stroke(page, [(0.3, 0.2)])
        page.keyboard.press("Escape")
    assert verdict(page) == "No digit yet"
    page.keyboard.press("Control+z")
    assert verdict(page) == "Read as 7"


def test_no_old_answer_stays_when_the_server_is_silent(page, server):
    stroke(page, SEVEN)
    assert verdict(page) == "Read as 7"
    with server.model_lock:  # which holds up every answer
        stroke(page, [(0.3, 0.5), (0.8, 0.5)])
        page.click("#clear")
        assert page.inner_text("#verdict") == "No digit yet"
        stroke(page, [(0.5, 0.2), (0.5, 0.8)])
        page.wait_for_selector("text=slow to answer")
    assert verdict(page) == "Read as 1"


def test_ink_and_bars_show_in_forced_dark_colours(page):
    page.emulate_media(forced_colors="active", color_scheme="dark")
    stroke(page, SEVEN)
    verdict(page)
    for part, low, high in [("#pad", 0.8, 0.99), (".winner .bar", 0.8, 1)]:
        with Image.open(io.BytesIO(page.locator(part).screenshot())) as shot:
            assert low < np.mean(np.asarray(shot.convert("L")) > 128) <= high


@pytest.mark.parametrize("size", [(390, 664), (360, 560), (844, 340), (568, 320)])
def test_on_a_phone_the_pad_and_the_whole_answer_are_in_view(page, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    for part in ["#pad", "#undo", "#verdict", "#chances"]:
        box = page.locator(part).bounding_box()
        assert box["x"] + box["width"] <= size[0] and box["y"] + box["height"] <= size[1]
