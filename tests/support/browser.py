"""A page in real Chromium, with no network."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

_OPTIONS = [
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--renderer-process-limit=1",
    "--disable-site-isolation-trials",
]
_DROP = """async ([bytes, fingerprint]) => {
    document.getElementById("fingerprint").value = fingerprint;
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(bytes, c => c.charCodeAt(0))], "r.json"));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    const result = document.getElementById("result");
    while (!result.dataset.verdict) await new Promise(done => setTimeout(done, 5));
    const findings = [...result.querySelectorAll("[data-rule]")];
    const lines = findings.map(each => [each.dataset.rule, each.textContent]);
    return [result.dataset.verdict, lines, result.textContent];
}"""


def drop_on_verifier(page, content, fingerprint):
    """Drop a file on the verifier page. Return the verdict, each (rule, line), and all its text."""
    return page.evaluate(_DROP, [content.decode("latin-1"), fingerprint])


@contextmanager
def offline_page(*, loopback=False):
    """Yield a page, with lists of all that it requested and all that it complained of.

    With ``loopback`` it can reach a server that the test started.
    """
    # The headless shell is the same engine without a window, and needs far less processor time.
    installed = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    chromium = os.environ.get("CHROMIUM") or installed
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("set CHROMIUM, or install chromium")
    requests, complaints = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_OPTIONS)
        page = browser.new_context(offline=not loopback).new_page()
        page.set_default_timeout(120_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("console", lambda message: complaints.append(message.text))
        yield page, requests, complaints
        browser.close()
