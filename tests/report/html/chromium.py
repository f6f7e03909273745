"""One tab of headless Chromium, offline, driven over the DevTools pipe with nothing but the standard library."""

import json
import os
import select
import subprocess

PATIENCE_SECONDS = 120  # only so that a hung browser fails the test
PROBLEMS = ("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening")


class Tab:
    def __init__(self, profile):
        flags = ["--headless", "--remote-debugging-pipe", f"--user-data-dir={profile}", "--disable-gpu",
                 "--disable-dev-shm-usage", "--disable-background-networking", "--disable-component-update",
                 "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1280,900"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # it does not start as root otherwise
        self.log = profile.with_suffix(".log")
        with self.log.open("w") as log:  # the protocol runs over descriptors 3 and 4
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", os.environ.get("CHROMIUM", "chromium"), *flags],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0)
        self.unread, self.events, self.calls, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self.process.stdin.close()  # Chromium exits when its pipe closes
        self.process.wait(PATIENCE_SECONDS)
        self.process.stdout.close()

    def receive(self):
        while b"\0" not in self.unread:
            ready, _, _ = select.select([self.process.stdout], [], [], PATIENCE_SECONDS)
            more = self.process.stdout.read(1 << 16) if ready else b""
            if not more:
                raise RuntimeError(f"Chromium does not answer:\n{self.log.read_text()}")
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.calls:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def open(self, path):
        self.events = []
        self.call("Page.navigate", url=path.as_uri())
        while not self.events_of("Page.loadEventFired"):
            self.receive()

    def events_of(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def problems(self):
        return self.events_of(*PROBLEMS)

    def requests(self):
        urls = [event["request"]["url"] for event in self.events_of("Network.requestWillBeSent")]
        return [url for url in urls if not url.startswith("data:")]

    def value(self, script):
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{script}: {reply['result']}")
        return reply["result"].get("value")

    def point_at(self, element):
        """Moves the mouse to the middle of the element that the script `element` gives."""
        place = self.value(f"""(async element => {{
            element.scrollIntoView({{block: "center"}});
            await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
            const box = element.getBoundingClientRect();
            return {{x: box.x + box.width / 2, y: box.y + box.height / 2}};
        }})({element})""")
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
        return place

    def click(self, element):
        place = self.point_at(element)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)
