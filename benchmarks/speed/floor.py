"""The least that this stack can do for a turn, as a server to measure the product against.

A bare Channels consumer inserts two SQLite rows, relays a model's chunks through pydantic-ai, and
queues one empty task. It answers the frames that the benchmark sends, and checks nothing.
"""

import json
import socket
import sys
import threading
from pathlib import Path

import django
import uvicorn
from celery import Celery
from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.db import connection, models
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import ModelRequest, PartDeltaEvent, PartStartEvent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tsuzuki.databases import embedded

_PLAIN = {"ENGINE": "django.db.backends.sqlite3", "CONN_MAX_AGE": None}
settings.configure(
    DATABASES={"default": {**embedded(Path.cwd())["default"], **_PLAIN}},
    CHANNEL_LAYERS={"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}},
)
django.setup()

port, model_url = int(sys.argv[1]), sys.argv[2]
model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=model_url, api_key="none"))
celery = Celery(broker="memory://", fixups=[])
celery.conf.update(broker_transport_options={"polling_interval": 0.05}, task_ignore_result=True)
celery.conf.worker_prefetch_multiplier = 0


class Row(models.Model):
    text = models.TextField()

    class Meta:
        app_label = "floor"


@celery.task
def nothing() -> None:
    pass


insert = database_sync_to_async(Row.objects.create, thread_sensitive=False)


class Consumer(AsyncWebsocketConsumer):
    async def receive(self, text_data: str) -> None:
        frame, reply = json.loads(text_data), ""
        if frame["type"] == "hello":
            return await self.send('{"type": "sync"}')
        await insert(text=frame["text"])
        request = [ModelRequest.user_text_prompt(frame["text"])]
        async with model_request_stream(model, request, instrument=False) as stream:
            async for event in stream:
                if isinstance(event, PartStartEvent | PartDeltaEvent):
                    started = isinstance(event, PartStartEvent)
                    reply += (text := event.part.content if started else event.delta.content_delta)
                    await self.send(json.dumps({"type": "delta", "text": text}))
        await insert(text=reply)
        nothing.delay()
        return await self.send('{"type": "done"}')


with connection.schema_editor() as editor:
    editor.create_model(Row)
worker = celery.WorkController(
    pool_cls="threads", without_heartbeat=True, without_mingle=True, without_gossip=True
)
threading.Thread(target=worker.start, daemon=True).start()
listener = socket.create_server(("127.0.0.1", port), backlog=2048)
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
options = {"lifespan": "off", "log_level": "error", "ws_per_message_deflate": False}
print("ready", flush=True)
uvicorn.Server(uvicorn.Config(Consumer.as_asgi(), **options)).run([listener])
