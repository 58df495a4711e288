import other_browsers
import pytest
from tabs import Tab


@pytest.fixture(scope="session")
def firefox_driver(tmp_path_factory):
    if not other_browsers.FIREFOX:
        pytest.skip("Firefox was not found; scripts/test.sh installs it")
    with other_browsers.firefox(tmp_path_factory.mktemp("firefox")) as driver:
        driver.open_tab()
        yield driver


@pytest.fixture(scope="session")
def webkit_driver(tmp_path_factory):
    if not other_browsers.WEBKIT:
        pytest.skip("WebKitWebDriver or Xvfb was not found; scripts/test.sh installs them")
    with other_browsers.webkit(tmp_path_factory.mktemp("webkit")) as driver:
        yield driver


@pytest.fixture(params=["chromium", "firefox", "webkit"])
def tab(request):
    """Like `page`, in each of three browsers. Use it with the `expect` of tabs.py."""
    if request.param == "chromium":
        yield request.getfixturevalue("page")
        return
    tab = Tab(request.getfixturevalue(f"{request.param}_driver"))
    tab.set_viewport_size({"width": 1500, "height": 1000})
    tab.mouse.move(0, 0)
    yield tab
    assert not tab.evaluate("window.problems")
