"""Opens pages from files in Chromium and in Firefox. Neither browser may look up a host."""

import base64
import os
import shutil
import subprocess

import pytest

# Selenium is given each driver's path, and must neither download one nor report its use.
os.environ |= {"SE_OFFLINE": "true", "SE_AVOID_STATS": "true"}

QUIET_CHROMIUM = [
    *["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"],
    *["--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"],
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
QUIET_FIREFOX = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.enabled": False,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "toolkit.telemetry.enabled": False,
}


def program(*names):
    """Returns the path of the first of these programs that is installed."""
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.fail(f"{names[0]} is not on PATH. `make test-browser` installs it.")


def start(name):
    """Starts "chromium" or "firefox" with no window."""
    webdriver = pytest.importorskip("selenium.webdriver", reason="`make test-browser` installs Selenium")
    if name == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location, options.enable_bidi = program("chromium"), True
        # Chromium refuses to start as root with its sandbox on.
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        for argument in QUIET_CHROMIUM + ["--no-sandbox"] * is_root:
            options.add_argument(argument)
        return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program("firefox-esr", "firefox"), True
    options.add_argument("--headless")
    for setting, value in QUIET_FIREFOX.items():
        options.set_preference(setting, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


class Page:
    """What a reader can do with an open page, and what a test can see of it."""

    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder

    def open(self, content, name="page.html", width=1280, height=800):
        (self.folder / name).write_text(content, encoding="utf-8")
        self.resize(width, height)
        self.driver.get((self.folder / name).as_uri())
        return self

    def resize(self, width, height):
        size = {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=size)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def each(self, selector, expression):
        """Evaluates JavaScript for each element that matches, which it can call `it`."""
        script = f"return [...document.querySelectorAll(arguments[0])].map((it) => {expression})"
        return self.driver.execute_script(script, selector)

    def texts(self, selector):
        return self.each(selector, "it.textContent")

    def text(self, selector):
        return self.texts(selector)[0]

    def click(self, selector):
        self.find(selector).click()

    def double_click(self, selector):
        self._actions().double_click(self.find(selector)).perform()

    def press(self, *keys):
        """Presses keys in turn. Each has Selenium's name, as in "ENTER", "SHIFT+ENTER" or "CONTROL+v"."""
        from selenium.webdriver import Keys

        actions = self._actions()
        for chord in keys:
            held = [getattr(Keys, name, name) for name in chord.split("+")]
            for key in held:
                actions.key_down(key)
            for key in reversed(held):
                actions.key_up(key)
        actions.perform()

    def search(self, text):
        self.click("#search")
        self.press("CONTROL+a", "DELETE")
        self.find("#search").send_keys(text)

    def wait_for(self, holds):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.driver, 20, 0.05).until(lambda _: holds())

    def is_in_view(self, selector):
        box = self.each(selector, "it.getBoundingClientRect().toJSON()")[0]
        return box["height"] > 0 and box["top"] >= 0 and box["bottom"] <= self.each("html", "innerHeight")[0]

    def hidden_sideways(self, selector):
        """Returns the most pixels by which the content of any of these elements is wider than it."""
        return max(self.each(selector, "it.scrollWidth - it.clientWidth"))

    def printed(self):
        """Prints the page to a PDF, and returns the text that landed on the paper."""
        (self.folder / "printed.pdf").write_bytes(base64.b64decode(self.driver.print_page()))
        command = [program("pdftotext"), "-layout", self.folder / "printed.pdf", "-"]
        return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout

    def _actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.driver, duration=0)


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser(request):
    with start(request.param) as driver:
        yield driver


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a document from a file. The test fails if the page's script raises an error."""
    errors = []
    handler = browser.script.add_javascript_error_handler(errors.append)
    yield Page(browser, tmp_path).open
    browser.script.remove_javascript_error_handler(handler)
    assert errors == []
