"""Firefox without a screen, for the tests of our pages.

Playwright drives only its own build of Firefox, so this uses Marionette, which is built into all.
"""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

SETTINGS = {
    "ui.prefersReducedMotion": 1,
    # With fewer processes it starts sooner.
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "extensions.webextensions.remote": False,
    "browser.tabs.remote.separatePrivilegedContentProcess": False,
}
ENVIRONMENT = {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
# Marionette sees no events of the page, so the page keeps a list of its own errors.
KEEP_ERRORS = """
    window.errors = [];
    addEventListener("error", (event) => errors.push(event.message));
    addEventListener("unhandledrejection", (event) => errors.push(String(event.reason)));
"""


@contextlib.contextmanager
def firefox():
    """Start Firefox with a new profile, and yield its Tab. Skips the test if there is none."""
    driver = pytest.importorskip("marionette_driver.marionette")
    if (program := shutil.which("firefox-esr") or shutil.which("firefox")) is None:
        pytest.skip("there is no firefox on PATH")
    from marionette_driver.geckoinstance import DesktopInstance, GeckoInstance

    # The library's own launcher leaves files open. Its settings keep Firefox off the network.
    port = _free_port()
    settings = GeckoInstance.required_prefs | DesktopInstance.desktop_prefs | SETTINGS
    settings["marionette.port"] = port
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        lines = [f"user_pref({json.dumps(key)}, {json.dumps(x)});" for key, x in settings.items()]
        Path(profile, "user.js").write_text("\n".join(lines))
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=os.environ | ENVIRONMENT, **quiet) as process:
            try:
                _wait_for_port(port, process)
                browser = driver.Marionette(port=port)
                browser.start_session()
                yield Tab(browser)
                browser.delete_session()
            finally:
                process.kill()


def _wait_for_port(port, process):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise RuntimeError("Firefox did not start")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Tab:
    """The few things that a test does with a page. `browser` is the Marionette, for the rest."""

    def __init__(self, browser):
        self.browser = browser

    def goto(self, url, screen=(1280, 720)):
        """Open a page, with this much room for it. No window is narrower than 500 pixels."""
        self.browser.navigate("about:blank")
        bars = self.evaluate("[outerWidth - innerWidth, outerHeight - innerHeight]")
        self.browser.set_window_rect(width=screen[0] + bars[0], height=screen[1] + bars[1])
        self.browser.navigate(url)
        self.browser.execute_script(KEEP_ERRORS, sandbox=None)

    def evaluate(self, expression):
        """The value of a JavaScript expression, which sees the page's own variables."""
        return self.browser.execute_script(
            "return window.eval(arguments[0])", [expression], sandbox=None
        )

    def wait_for(self, expression, seconds=30):
        """Wait until a JavaScript expression is true."""
        from marionette_driver import Wait

        waiting = Wait(self.browser, seconds, 0.02)
        waiting.until(lambda _: self.evaluate(expression), message=expression)

    def errors(self):
        """The message of each error that the page's scripts have thrown since it was loaded."""
        return self.evaluate("errors")

    def text(self, selector):
        return self._find(selector).text

    def click(self, selector):
        self._find(selector).click()

    def press(self, key):
        """Press a letter, or a key that `marionette_driver.keys.Keys` names, such as "END"."""
        from marionette_driver.keys import Keys

        self.browser.actions.sequence("key", "keys").send_keys(getattr(Keys, key, key)).perform()

    def stroke(self, selector, points, pointer="mouse"):
        """Drag the "mouse" or a "touch" through (x, y) points, in fractions of an element."""
        box = self._find(selector).rect
        moves = self.browser.actions.sequence("pointer", pointer, {"pointerType": pointer})
        for i, (x, y) in enumerate(points):
            moves.pointer_move(int(box["x"] + x * box["width"]), int(box["y"] + y * box["height"]))
            if i == 0:
                moves.pointer_down()
        moves.pointer_up().perform()

    def screenshot(self, path):
        Path(path).write_bytes(self.browser.screenshot(format="binary", full=False))

    def _find(self, selector):
        return self.browser.find_element("css selector", selector)
