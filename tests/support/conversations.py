"""A customer whose clients behave as real ones do, and what must hold for them after any fault."""

import itertools
import json
import re
import secrets
import time
from collections import Counter
from contextlib import suppress

import httpx2
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.api import eventually
from tests.support.installations import WINDOW
from tests.support.socket import ORIGIN

PATIENCE = 60


class Tab:
    """As the widget does, it comes back with what it last saw, and resends what had no end."""

    def __init__(self, conversation):
        self._conversation, self._hello = conversation, {}
        self.socket, self.messages, self.unfinished, self.streamed = None, {}, {}, ""

    def connect(self, web, **options):
        site = self._conversation.installation.site
        url = f"{web.url.replace('http', 'ws', 1)}/widget/socket?site={site.id}"
        options = {"max_size": None, "max_queue": None, "ping_interval": None} | options
        self.socket = connect(url, origin=ORIGIN, proxy=None, legacy=True, **options)
        self.write(type="hello", identity=site.identity(self._conversation.name), **self._hello)
        assert self.until("sync")["type"] == "sync"
        for sender_id, text in self.unfinished.items():
            self.write(type="send", id=sender_id, text=text)
        return self

    def send(self, text=None):
        text = text or self._conversation.new_text()
        self.unfinished[sender_id := secrets.token_hex(8)] = text
        self.write(type="send", id=sender_id, text=text)
        return self

    @property
    def session_id(self):
        return self._hello["session"]

    def retry(self):
        """What the visitor's "Try again" does."""
        last = self.messages[max(self.messages)]
        self.unfinished[last["id"]] = last["text"]
        self.write(type="send", id=last["id"], text=last["text"])
        return self

    def say(self, text=None):
        ending = self.send(text).until("done")
        assert ending["type"] == "done", ending
        return self

    def until(self, kind):
        """The next such frame, or an error before it, or {"type": "closed"}."""
        while (frame := self.read(PATIENCE))["type"] not in (kind, "error", "closed"):
            pass
        return frame

    def read(self, seconds):
        try:
            frame = json.loads(self.socket.recv(seconds))
        except ConnectionClosed as closed:
            self.socket = None
            return {"type": "closed", "code": closed.rcvd and closed.rcvd.code}
        match frame["type"]:
            case "welcome":
                self._hello["token"] = frame["token"]
            case "sync":
                self._hello |= {"session": frame["session"], "change": frame["change"]}
                self.messages = {} if frame["replace"] else self.messages
                self.messages |= {message["seq"]: message for message in frame["messages"]}
            case "accepted":
                self._conversation.acknowledged.add(frame["text"])
            case "delta":
                self.streamed += frame["text"]
            case "done" | "error":
                self.unfinished.pop(frame.get("id"), None)
        return frame

    def write(self, **frame):
        with suppress(ConnectionClosed):
            self.socket.send(json.dumps(frame))


class Conversation:
    def __init__(self, installation, name=None):
        self.installation, self.name = installation, name or f"customer-{secrets.token_hex(4)}"
        self.acknowledged, self.tabs, self.unanswered = set(), [], []
        self._numbers = itertools.count(70_001)

    def new_text(self):
        """Each gives a fact and a line of the summary, so a step done twice or never shows."""
        return f"My order number is {next(self._numbers)}."

    def tab(self, web, **options):
        self.tabs.append(Tab(self).connect(web, **options))
        return self.tabs[-1]

    def post(self, web, text=None, session="s1"):
        """A turn by the API. Without a reply it is kept, to be sent again with the same id."""
        text = text or self.new_text()
        try:
            response = self.installation.api(web).turn(text, self.name, session, id=text[:40])
        except httpx2.TransportError:
            response = None
        if response and response.is_success:
            self.acknowledged.add(text)
        else:
            self.unanswered.append((text, session))
        return response

    def sessions(self, web):
        api = self.installation.api(web)
        return [api.session(self.name, each["id"]) for each in api.customer(self.name)["sessions"]]

    def transcript(self, web):
        return [(m["role"], m["text"]) for each in self.sessions(web) for m in each["messages"]]

    def resume(self, web):
        """Each client that was cut off comes back, and sees its turn to the end."""
        for _ in range(len(self.unanswered)):
            response = self.post(web, *self.unanswered.pop(0))
            assert response.is_success, response.text
        for tab in self.tabs:
            with suppress(TimeoutError):
                while tab.socket:
                    tab.read(0)
            if not tab.socket:
                tab.connect(web)
            while tab.unfinished:
                assert (ending := tab.until("done"))["type"] == "done", ending

    def check(self, web):
        self.resume(web)
        api = self.installation.api(web)
        eventually(lambda: api.customer(self.name)["pending"] == 0, PATIENCE)
        eventually(lambda: all(map(_is_folded, self.sessions(web))), PATIENCE)
        record = json.loads(api.archive(self.name).read("customer.json"))
        _check_transcript(record, self.acknowledged)
        _check_upkeep(record)
        shown = [each for each in self.sessions(web) if each["channel"] == "widget"]
        for tab in self.tabs:
            _wait_for(tab, [message for each in shown for message in each["messages"]])


def log_in(client, account):
    """To the console. Afterwards the client's POSTs carry the CSRF token."""
    form = client.get("/console/login/").text
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form)[1]
    fields = {"email": account["email"], "password": account["password"]}
    assert client.post("/console/login/", data=fields | {"csrfmiddlewaretoken": token}).is_redirect
    client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
    return client


def _is_folded(session):
    return session["summary"]["cursor"] == max(0, len(session["messages"]) - WINDOW)


def _check_transcript(record, acknowledged):
    said = Counter(each["text"] for each in record["messages"] if each["role"] == "visitor")
    assert acknowledged, "Nothing was acknowledged, so there is nothing to check."
    assert acknowledged <= set(said)
    assert set(said.values()) == {1}
    for session in record["sessions"]:
        messages = [each for each in record["messages"] if each["session"] == session["id"]]
        assert [each["seq"] for each in messages] == list(range(1, len(messages) + 1))
        for before, message in itertools.pairwise(messages):
            if message["role"] == "agent":
                assert (before["role"], before["seq"]) == ("visitor", message["reply_to"])


def _check_upkeep(record):
    summaries = {each["id"]: each["entries"] for each in record["summaries"]}
    sources = Counter(each["message"] for each in record["fact_sources"])
    for session in record["sessions"]:
        entries = summaries.get(session["summary"], [])
        summary = " ".join(entry["text"] for entry in entries)
        for message in record["messages"]:
            if message["session"] == session["id"] and message["text"].startswith("My order"):
                number = message["text"].split()[4].rstrip(".")
                assert summary.count(number) == (message["seq"] <= session["cursor"]), summary
                assert sources[message["id"]] == 1


def _wait_for(tab, stored):
    """Without asking: the server must tell it."""

    def lines(messages):
        return sorted((each["seq"], each["role"], each["text"]) for each in messages)

    deadline = time.monotonic() + PATIENCE
    while lines(tab.messages.values()) != lines(stored) and time.monotonic() < deadline:
        with suppress(TimeoutError):
            tab.read(1)
    assert lines(tab.messages.values()) == lines(stored)
