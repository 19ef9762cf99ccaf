"""Headless Chromium, driven through a pipe with its DevTools protocol. It opens no port."""

import base64
import json
import os
import subprocess
from itertools import count

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]


class Browser:
    """One tab. `events` holds what has happened in it since the page was opened."""

    def __init__(self, program, profile):
        # Chromium reads the protocol from descriptor 3 and answers on 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        command = [*shell, program, *FLAGS, f"--user-data-dir={profile}", "about:blank"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.events, self._ids, self._unread, self._session = [], count(1), b"", {}
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            part = self.process.stdout.read1()
            assert part, "Chromium has ended"
            self._unread += part
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self._receive()).get("id") != request["id"]:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path, width=1200, scripts=True, theme="light"):
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": theme}])
        self.call("Emulation.setScriptExecutionDisabled", value=not scripts)
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False
        )
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def value(self, expression):
        """Evaluated as if the user had just clicked, which copying and saving require."""
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, userGesture=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def text(self, selector):
        return self.value(f"document.querySelector({selector!r}).innerText")

    def click(self, selector):
        self.value(f"document.querySelector({selector!r}).click()")

    def type(self, selector, text):
        self.value(f"box = document.querySelector({selector!r}); box.focus(); box.select()")
        self.call("Input.insertText", text=text)

    def paste(self):
        """What the clipboard holds, by pasting it into a new field."""
        self.value("field = document.body.appendChild(document.createElement('textarea')); field.focus()")
        self.call("Input.dispatchKeyEvent", type="keyDown", commands=["paste"])
        return self.value("field.remove(); field.value")

    def download(self, selector, folder):
        self.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
        self.events.clear()
        self.click(selector)
        while not {event["state"] for event in self.seen("Page.downloadProgress")} - {"inProgress"}:
            self._receive()
        return folder / self.seen("Page.downloadWillBegin")[0]["suggestedFilename"]

    def print(self):
        """The text of the printed sheets, without what falls off them."""
        sheets = base64.b64decode(self.call("Page.printToPDF")["data"])
        return subprocess.check_output(["pdftotext", "-layout", "-", "-"], input=sheets).decode()

    def close(self):
        self.process.stdin.close()  # Chromium leaves when its pipe closes.
        try:
            self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.process.kill()
        self.process.stdout.close()
