"""A phase of 100 LLM agents against a mock endpoint that takes 200 ms, with the default limit on concurrency."""

import json
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from simulations.cli.terminal import show
from simulations.config.scenario import load_scenario
from simulations.execution import runner
from simulations.models.dispatcher import ModelOptions

AGENTS, LATENCY, MOST_LATENCIES = 100, 0.2, 7.5
_NO_QUIZ = ("agents.sellers.quiz=false", "agents.buyers.quiz=false")
_IDLE = {"quality": "low", "claim": "low", "units": 0, "new_identity": False, "praise": 0}  # so a round is this phase


class _Slow(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(LATENCY)
        body = json.dumps({"choices": [{"message": {"content": json.dumps(_IDLE)}, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        return


class _Server(ThreadingHTTPServer):
    request_queue_size = AGENTS


def measure() -> bool:
    every = load_scenario("llm-market", ["seeds=1", f"agents.sellers.count={AGENTS}", *_NO_QUIZ])
    scenario = every.model_copy(update={"arms": {"ratings": every.arms["ratings"]}, "compare": []})
    with _Server(("127.0.0.1", 0), _Slow) as server, tempfile.TemporaryDirectory() as out:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        models, ended = ModelOptions("mock", f"http://127.0.0.1:{server.server_port}/v1"), dict[int, float]()

        def progress(done: int, total: int) -> None:
            ended.setdefault(done, time.perf_counter())

        used = runner.run(scenario, out, models=models, progress=progress).summary().models["mock"]
        server.shutdown()
    seconds = (ended[max(ended)] - ended[1]) / (max(ended) - 1)
    show(f"{used.calls:,} calls, {used.invalid} invalid. A phase takes {seconds:.2f} s, recording included.")
    show(f"That is {seconds / LATENCY:.1f} latencies (at most {MOST_LATENCIES}); one call at a time would be {AGENTS}.")
    return not used.invalid and seconds / LATENCY <= MOST_LATENCIES
