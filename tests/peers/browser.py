"""Loads a page in headless Chromium."""

import html
import json
import re
import shutil
import subprocess

import pytest

HOST = """<!DOCTYPE html><iframe src="{page}" style="width: {width}px; height: 800px; border: 0"></iframe>
<pre></pre><script>onload = () => {{
  const window = frames[0], document = window.document;
  const all = (selector) => [...document.querySelectorAll(selector)];
  top.document.querySelector("pre").textContent = JSON.stringify((() => {{ {script} }})());
}};</script>"""


def evaluate(page, width, script, folder):
    """What `script` returns in a window of this width. No name resolves, so nothing leaves the machine."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    (folder / "host.html").write_text(HOST.format(page=page.as_uri(), width=width, script=script))
    options = [
        "--headless",
        "--no-sandbox",
        "--allow-file-access-from-files",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--enable-logging=stderr",
        f"--user-data-dir={folder / 'profile'}",
    ]
    result = subprocess.run(
        ["chromium", *options, "--dump-dom", (folder / "host.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    assert ":CONSOLE" not in result.stderr, (
        result.stderr
    )  # errors, and requests that the page's policy refused
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", result.stdout, re.DOTALL)[1]))
