import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from sslbench.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSLBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of public heads, rooms, sounds and recordings."""
    if "SSLBENCH_TEST_DATA" not in os.environ:
        pytest.skip("SSLBENCH_TEST_DATA does not name the folder of real data")
    return Path(os.environ["SSLBENCH_TEST_DATA"])


@pytest.fixture(scope="session")
def cli():
    """Run a command in this process. A traceback fails the test, and so does the wrong outcome."""

    def run(*args, ok=True, **options):
        result = CliRunner().invoke(main, [str(a) for a in args], catch_exceptions=False, **options)
        assert (result.exit_code == 0) == ok, result.output
        return result

    return run


@pytest.fixture(scope="session")
def browser():
    path = shutil.which("chromium")
    if path is None:
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A Chromium tab. An error in its console fails the test."""
    tab = browser.new_page()
    errors = []
    tab.on("console", lambda line: line.type == "error" and errors.append(line.text))
    tab.on("pageerror", lambda error: errors.append(str(error)))
    yield tab
    tab.close()
    assert errors == []
