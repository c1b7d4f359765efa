import asyncio

import pytest

from chat.replay import replay
from memory.errors import Problem
from memory.models import Action, Message, Session
from tests.support.api import ok
from tests.support.model_server import calls, says

MODEL = "compatible:test"


def again(seq, **options):
    options = {"model": MODEL, "todays_instructions": False} | options
    return asyncio.run(replay(session_id=Session.objects.get().id, seq=seq, **options))


def test_a_replay_sends_the_same_request_or_todays_instructions(api, model_server):
    api.use_model(model_server)
    api.say("Hello")
    api.configure(instructions="Answer in haiku.")
    model_server.will(says("Once more"))

    assert again(2).text == "Once more"
    again(2, todays_instructions=True)

    original, same, changed = (received.json["messages"] for received in model_server.received)
    assert same == original
    assert changed[0]["content"].startswith("Answer in haiku.")
    assert Message.objects.count() == 2


def test_a_replay_runs_no_action_and_its_provider_is_recorded(api, model_server):
    api.configure(tools=[{"name": "cancel", "description": "Cancel.", "url": model_server.origin}])
    api.say("Cancel it")
    api.use_model(model_server)
    model_server.will(calls("cancel", {}), calls("request_human", {}))

    assert again(2).not_run == ["cancel", "request_human"]
    assert {received.path for received in model_server.received} == {"/v1/chat/completions"}
    assert (Action.objects.exists(), api.session()["needs_person"]) == (False, False)
    assert ok(api.delete("/customers/ada"))["recipients"] == [f"model {MODEL} at 127.0.0.1"]


def test_a_replay_doesnt_send_what_was_forgotten_since(api, model_server):
    api.say("I live in Tromsø")
    (fact,) = api.facts()
    api.use_model(model_server)
    api.say("Where do I live?")
    ok(api.delete(f"/customers/ada/facts/{fact['id']}"))

    again(4)
    assert ["Tromsø" in str(received.json) for received in model_server.received] == [True, False]
    with pytest.raises(Problem, match="forgotten"):
        again(2)
