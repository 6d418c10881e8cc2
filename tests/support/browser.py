"""A page in real Chromium, with no network."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def offline_page(*, loopback=False):
    """Yield a page, with lists of all that it requested and all that it complained of.

    With ``loopback`` it can reach a server that the test started.
    """
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("set CHROMIUM, or install chromium")
    requests, complaints = [], []
    with sync_playwright() as playwright:
        options = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=chromium, args=options)
        page = browser.new_context(offline=not loopback).new_page()
        page.set_default_timeout(120_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("console", lambda message: complaints.append(message.text))
        yield page, requests, complaints
        browser.close()
