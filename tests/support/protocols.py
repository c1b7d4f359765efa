"""The same streamed answer in each provider's protocol, for the model server to send.

`reasoning` is sent both readable and sealed. `end` is "stop", "length", "refusal", or None for a
stream that breaks off. Each reports 700 tokens in and 10 out.
"""

import base64
import json

from tests.support.model_server import Answer, chunk, ending


def sealed(reasoning):
    return base64.b64encode(f"sealed {reasoning}".ljust(60).encode()).decode()


def event(kind, **body):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **body})}\n\n"


def chat_completions(text="", *, call=None, reasoning="", end="stop"):
    body = [chunk({"reasoning": reasoning})] if reasoning else []
    body += [chunk({"content": text})] if text else []
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        body.append(chunk({"tool_calls": [{"index": 0, "id": "call_1", "function": function}]}))
    finish = {"stop": "tool_calls" if call else "stop", "refusal": "content_filter"}.get(end, end)
    return Answer(body + ending(finish) if end else body)


def responses(text="", *, call=None, reasoning="", end="stop"):
    response = {
        "id": "resp_kept",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "output": [],
    }
    body = [event("response.created", response={**response, "status": "in_progress"})]

    def item(fields, *between):
        added = event("response.output_item.added", output_index=0, item=fields)
        done = event("response.output_item.done", output_index=0, item=fields)
        body.extend([added, *between, done])

    if reasoning:
        summary = [{"type": "summary_text", "text": reasoning}]
        item(
            {"type": "reasoning", "id": "rs_1", "summary": summary}
            | {"encrypted_content": sealed(reasoning)}
        )
    if text:
        delta = event("response.output_text.delta", item_id="msg_1", content_index=0, delta=text)
        item({"type": "message", "id": "msg_1", "role": "assistant", "content": []}, delta)
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        item({"type": "function_call", "id": "fc_1", "call_id": "call_1", **function})
    response["usage"] = {"input_tokens": 700, "output_tokens": 10, "total_tokens": 710}
    if end == "stop":
        body.append(event("response.completed", response={**response, "status": "completed"}))
    elif end:
        reason = "max_output_tokens" if end == "length" else "content_filter"
        response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        body.append(event("response.incomplete", response=response))
    return Answer(body)


def anthropic(text="", *, call=None, reasoning="", end="stop"):
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []}
    usage = {"input_tokens": 700, "output_tokens": 0}
    body = [event("message_start", message={**message, "usage": usage})]

    def block(index, start, *deltas):
        body.append(event("content_block_start", index=index, content_block=start))
        body.extend(event("content_block_delta", index=index, delta=delta) for delta in deltas)
        body.append(event("content_block_stop", index=index))

    if reasoning:
        block(
            0,
            {"type": "thinking", "thinking": "", "signature": ""},
            {"type": "thinking_delta", "thinking": reasoning},
            {"type": "signature_delta", "signature": sealed(reasoning)},
        )
    if text:
        block(1, {"type": "text", "text": ""}, {"type": "text_delta", "text": text})
    if call:
        start = {"type": "tool_use", "id": "toolu_1", "name": call[0], "input": {}}
        block(2, start, {"type": "input_json_delta", "partial_json": json.dumps(call[1])})
    if end:
        reasons = {"stop": "tool_use" if call else "end_turn", "length": "max_tokens"}
        delta = {"stop_reason": reasons.get(end, end)}
        body += [event("message_delta", delta=delta, usage={"output_tokens": 10})]
        body += [event("message_stop")]
    return Answer(body)


def gemini(text="", *, call=None, reasoning="", end="stop"):
    def candidate(parts, **more):
        usage = {"promptTokenCount": 700, "candidatesTokenCount": 10, "totalTokenCount": 710}
        one = {"content": {"role": "model", "parts": parts}, **more}
        return f"data: {json.dumps({'candidates': [one], 'usageMetadata': usage})}\n\n"

    body = [candidate([{"text": reasoning, "thought": True}])] if reasoning else []
    body += [candidate([{"text": text}])] if text else []
    if call:
        signature = {"thoughtSignature": sealed(reasoning)} if reasoning else {}
        body.append(candidate([{"functionCall": {"name": call[0], "args": call[1]}, **signature}]))
    if end:
        reason = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[end]
        body.append(candidate([{"text": ""}], finishReason=reason))
    return Answer(body)


PROTOCOLS = {
    "openai:gpt-5.5": responses,
    "anthropic:claude-opus-5": anthropic,
    "google:gemini-3.5-flash": gemini,
    "ollama:qwen3": chat_completions,
    "compatible:local": chat_completions,
}
