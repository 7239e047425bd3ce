"""A loopback stand-in for an OpenAI-compatible server (as vLLM is), Gemini and Anthropic."""

import json
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """A response that a test spells out, instead of an answer."""

    body: dict | str
    status: int = 200
    headers: dict = field(default_factory=dict)


def failure(status, message="planted failure"):
    return Raw({"error": {"message": message, "code": status}, "message": message}, status)


def facts_in(prompt):
    """The fact lines of a prompt, without their bullets."""
    return [line[2:] for line in prompt.splitlines() if line.startswith("- ")]


def echo(prompt):
    """A model that repeats the objects that it is given."""
    objects = [fact.rpartition(": ")[2] for fact in facts_in(prompt)]
    return "The answer involves " + ("; ".join(objects) or "nothing in particular") + "."


class ModelServer:
    """Answers each prompt with `answer(prompt)`: a string, (text, finish reason), or a `Raw`.

    `requests` holds the JSON bodies received, and `prompts` their last messages. Set `served` to
    have replies name another model than the one asked for, and `count` to have other input tokens.
    """

    def __init__(self, answer=echo, port=0):
        self.answer = answer
        self.requests = []
        self.prompts = []
        self.headers = []
        self.served = None
        self.count = lambda text: len(text.split())
        self.port = port
        self.start()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self):
        self._http = _Http(("127.0.0.1", self.port), _Handler)
        self._http.owner, self._http.connections = self, set()
        self.port = self._http.server_port
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._http.connections):
            try:
                connection.shutdown(socket.SHUT_RDWR)
            except OSError:
                continue

    def serve(self, path, content):
        """Override this to serve other routes."""
        return self.respond(path, json.loads(content)) if content else Raw({"data": []})

    def respond(self, path, body):
        gemini = "contents" in body
        prompt = body["contents"][-1]["parts"][0]["text"] if gemini else _chat_prompt(body)
        self.requests.append(body)
        self.prompts.append(prompt)
        answer = self.answer(prompt)
        if isinstance(answer, Raw):
            return answer
        text, finish = (answer, "stop") if isinstance(answer, str) else answer
        counted = self.count(" ".join(_texts(body)))
        if gemini:
            reply = gemini_reply([{"text": text}], counted=counted)
            return Raw(reply.body | {"modelVersion": self.served})
        model = self.served or body["model"]
        if "/messages" in path:
            return _anthropic_reply(model, counted, text)
        if "/responses" in path:
            return _responses_reply(model, text)
        return _chat_reply(model, counted, text, finish)


def _texts(body):
    """The text of every message of a request."""
    if isinstance(body, list):
        return [text for part in body for text in _texts(part)]
    if isinstance(body, dict):
        holders = (
            "system",
            "systemInstruction",
            "messages",
            "contents",
            "content",
            "parts",
            "text",
        )
        return _texts([body.get(name) for name in holders])
    return [body] if body else []


def gemini_reply(parts, finish="STOP", counted=0):
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": finish}
    usage = {"promptTokenCount": counted, "candidatesTokenCount": 9, "totalTokenCount": counted + 9}
    return Raw({"candidates": [candidate], "usageMetadata": usage})


def _chat_prompt(body):
    content = body.get("messages", body.get("input"))[-1]["content"]
    return content if isinstance(content, str) else content[0]["text"]


def _anthropic_reply(model, counted, text):
    message = {"id": "reply", "type": "message", "role": "assistant", "model": model}
    content = {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
    return Raw(message | content | {"usage": {"input_tokens": counted, "output_tokens": 10}})


def _responses_reply(model, text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"id": "m", "type": "message", "role": "assistant", "content": content}
    return Raw({"id": "reply", "model": model, "status": "completed", "output": [message]})


def _chat_reply(model, counted, text, finish):
    """`text` may be the fields of a message, such as its tool calls."""
    used = counted, len(str(text).split())
    message = {"role": "assistant", **(text if isinstance(text, dict) else {"content": text})}
    return Raw(
        {
            "id": "reply",
            "object": "chat.completion",
            "created": 0,
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": used[0],
                "completion_tokens": used[1],
                "total_tokens": sum(used),
            },
        }
    )


class _Http(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """Clients that hang up are what several tests are about."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.connections.add(self.connection)

    def do_GET(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if content:
            self.server.owner.headers.append(self.headers)
        self._send(self.server.owner.serve(self.path, content))

    do_POST = do_GET

    def _send(self, raw):
        payload = raw.body if isinstance(raw.body, str) else json.dumps(raw.body)
        kind = "application/json"
        if "alt=sse" in self.path and raw.status == 200:
            payload, kind = f"data: {payload}\n\n", "text/event-stream"
        self.send_response(raw.status)
        headers = {"Content-Type": kind, "Content-Length": len(payload), **raw.headers}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload.encode())

    def log_message(self, *args):
        pass
