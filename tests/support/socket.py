"""A visitor on the widget's socket, without a browser."""

import itertools
import json

from websockets.sync.client import connect

ORIGIN = "https://shop.example"


class Visitor:
    def __init__(self, server, site, origin=ORIGIN, address=None):
        self.socket = connect(
            f"ws://127.0.0.1:{server.port}/widget/socket?site={site.id}",
            origin=origin,
            additional_headers={"X-Forwarded-For": address} if address else None,
            proxy=None,
            max_size=None,
            legacy=True,
        )
        self.token, self.messages, self.state = None, {}, {}
        self._ids = (f"{id(self)}-{n}" for n in itertools.count())

    def send(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind, **fields}))

    def next(self, *kinds):
        """The next frame of one of these types. Any error or reset on the way is a failure."""
        while True:
            frame = json.loads(self.socket.recv(30))
            if frame["type"] == "sync":
                self.state = frame
                self.messages = {} if frame["replace"] else self.messages
                self.messages |= {message["seq"]: message for message in frame["messages"]}
            if frame["type"] in kinds:
                return frame
            assert frame["type"] not in ("error", "reset"), frame

    def ask(self, kind, answer=None, **fields):
        self.send(kind, **fields)
        return self.next(answer or kind)

    def hello(self, **fields):
        self.token = self.ask("hello", "welcome", **fields)["token"]
        self.next("sync")
        return self

    def say(self, text):
        self.ask("send", "done", id=next(self._ids), text=text)
        return self.texts[-1]

    @property
    def texts(self):
        return [self.messages[seq]["text"] for seq in sorted(self.messages)]
