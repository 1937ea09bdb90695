"""A model server on loopback, for faults and latency."""

import json
import random
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Quiet(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    def handle_error(self, *arguments):
        """Clients hang up on purpose here."""


class MockModel(Server):
    """For faults and latency. `answer` takes a request, and gives text, a body, a `Fault` or a handler's function."""

    request_queue_size = 256

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Chat)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.models, self.answer, self.finish_reason = [], ["mock"], None, "stop"


def at_random(request):
    """An answer for `MockModel` that is legal, and takes part where it can."""

    def pick(field):
        if field["type"] == "array":
            return field["items"]["enum"]
        options = field.get("enum") or ([False] if field["type"] == "boolean" else [str(random.random())])
        return random.choice([option for option in options if option] or options)

    fields = request["response_format"]["json_schema"]["schema"]["properties"]
    return json.dumps({name: pick(field) for name, field in fields.items()})


class Fault(NamedTuple):
    status: int
    message: str = "no"
    retry_after: float = 0.01


class _Chat(Quiet):
    def do_GET(self):
        self.send({"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request |= {"key": self.headers["Authorization"], "at": time.monotonic()}
        self.server.requests.append(request)
        answer = self.server.answer(request)
        if isinstance(answer, Fault):
            message = f"{answer.message}, {request['key']}"
            self.send({"error": {"message": message}}, answer.status, Retry_After=answer.retry_after)
        elif callable(answer):
            answer(self)
        elif isinstance(answer, dict):
            self.send(answer)
        else:
            choice = {"message": {"role": "assistant", "content": answer}, "finish_reason": self.server.finish_reason}
            self.send({"choices": [choice], "usage": {"prompt_tokens": 300, "completion_tokens": 40}})

    def send(self, body, status=200, **headers):
        self.reply(status, json.dumps(body).encode(), Content_Type="application/json", **headers)
