import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class MockEndpoint(ThreadingHTTPServer):
    """For injecting faults. `answer` takes a request, and gives the model's text or an HTTP status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.models, self.answer, self.finish_reason = [], ["mock"], None, "stop"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, {"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        answer = self.server.answer(request)
        if isinstance(answer, int):
            self.reply(answer, {"error": {"message": f"no, {self.headers['Authorization']}"}})
        else:
            choice = {"message": {"role": "assistant", "content": answer}, "finish_reason": self.server.finish_reason}
            self.reply(200, {"choices": [choice]})

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mock():
    with MockEndpoint() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
