"""The page at a stand-in door, real browsers, and an operator who works one of their windows."""

import json
import shutil
import time
from contextlib import closing, contextmanager

import pytest
from door_scene import door
from output_support import call
from selenium import webdriver
from terminal_stand_ins import until

from palm_edge.runtime.terminal.outputs import add_page
from palm_edge.runtime.web.access import new_token

TOKEN, MONITOR = new_token(), new_token()
MARKUP = '<img src=x onerror="window.ran=1"><b>simulated</b> &amp; \u6a21\u62df'
# Most of a test's time would go on the pauses between the page's requests.
HURRY = "const real = window.setTimeout; window.setTimeout = (work, ms) => real(work, ms / 4)"
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
needs_chromium = pytest.mark.skipif(
    not shutil.which("chromedriver"), reason="needs Chromium and its driver, which .ci/packages installs"
)
needs_firefox = pytest.mark.skipif(
    not (FIREFOX and shutil.which("geckodriver")),
    reason="needs Firefox and its driver, which .ci/packages installs",
)


@contextmanager
def page_at(matcher, access, *sinks):
    def prepare(scene):
        add_page(scene.pipeline, access, matcher, scene.source, "front")

    def ask(path, body=None):
        return json.loads(call(access.url, f"/api/{path}", TOKEN, body).text)

    with closing(access), door(matcher, *sinks, prepare=prepare) as scene:
        scene.url, scene.ask = access.url, ask
        yield scene
    assert not scene.errors


def gathered(page):
    until(lambda: page.ask("state")["enrolment"]["ready"])


def chromium():
    options = webdriver.ChromeOptions()
    for flag in (
        "headless=new",
        "no-sandbox",
        "disable-gpu",
        "disable-dev-shm-usage",
        "window-size=1280,900",
    ):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    options.enable_bidi = True
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = FIREFOX, True
    options.add_argument("-headless")
    for name, value in {
        "network.dns.disabled": True,
        "network.proxy.type": 0,
        "dom.ipc.processPrelaunch.enabled": False,
        "fission.autostart": False,
    }.items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))


class Operator:
    """Each has a window, and so a session, of their own. Whatever they look for, they wait for."""

    def __init__(self, browser, new_window=False):
        if new_window:
            browser.switch_to.new_window("window")
        self._browser = browser
        self._window = browser.in_front = browser.current_window_handle

    @property
    def browser(self):
        if self._browser.in_front != self._window:
            self._browser.switch_to.window(self._window)
            self._browser.in_front = self._window
        return self._browser

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def wait(self, script, *arguments):
        deadline = time.monotonic() + 60
        while not (result := self.run(script, *arguments)):
            assert time.monotonic() < deadline, (
                arguments or script,
                self.run("return document.body.innerText"),
            )
            time.sleep(0.02)
        return result

    def sign_in(self, url):
        self.browser.get(f"{url}#token={TOKEN}")
        self.run(HURRY)
        self.find("#enrol-groups [type=checkbox]")

    def leave(self):
        self.browser.get("about:blank")

    def find(self, selector, words=""):
        return self.wait(
            """return [...document.querySelectorAll(arguments[0])].find((part) => part.checkVisibility()
                && !part.disabled && part.ariaDisabled !== 'true'
                && part.textContent.includes(arguments[1]))""",
            selector,
            words,
        )

    sees = find

    def misses(self, selector):
        self.wait("return !document.querySelector(arguments[0])?.checkVisibility()", selector)

    def click(self, selector, words=""):
        self.find(selector, words).click()

    def type(self, selector, keys):
        """In place of what was there."""
        box = self.find(selector)
        self.run("arguments[0].focus(); arguments[0].select()", box)
        box.send_keys(keys.replace("\n", webdriver.Keys.ENTER))

    def pick(self, selector, value):
        """For dates, times and menus, whose keys differ by browser and language."""
        script = """arguments[0].value = arguments[1];
            for (const kind of ['input', 'change'])
                arguments[0].dispatchEvent(new Event(kind, {bubbles: true}))"""
        self.run(script, self.find(selector), value)

    def text(self, selector):
        return self.run("return document.querySelector(arguments[0]).textContent", selector)

    def values(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].map((box) => box.value)", selector
        )

    def has_focus(self, selector):
        return self.wait("return document.activeElement.matches(arguments[0])", selector)

    def go(self, screen):
        self.click(f"nav [value={screen}]")

    def answer(self, value):
        self.click(f"#answers [value='{value}']")

    def open_person(self, name):
        self.go("people")
        self.click("#people button", name)
        self.sees("#person-title", name)

    def resize(self, width, height=800):
        viewport = {"width": width, "height": height}
        self.browser.browsing_context.set_viewport(context=self._window, viewport=viewport)
