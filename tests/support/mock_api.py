"""Run real agent clients against a scripted model on loopback, with a scratch home and a dummy key."""

import json
import subprocess
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.process import create_environment


def tool_use(name, /, **arguments):
    """Return a reply in which the model calls the tool `name`."""
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": arguments}


def generate_anthropic_events(reply):
    """Yield the server-sent events for `reply`, one per line of text."""
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    yield {"type": "message_start", "message": {**message, "usage": {"input_tokens": 1, "output_tokens": 1}}}
    if isinstance(reply, str):
        start, stop = {"type": "text", "text": ""}, "end_turn"
        deltas = [{"type": "text_delta", "text": line} for line in reply.splitlines(True)]
    else:
        start, stop = {**reply, "input": {}}, "tool_use"
        deltas = [{"type": "input_json_delta", "partial_json": json.dumps(reply["input"])}]
    yield {"type": "content_block_start", "index": 0, "content_block": start}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 1}}
    yield {"type": "message_stop"}


def generate_openai_events(reply):
    item = {"type": "message", "role": "assistant", "id": "m", "content": [{"type": "output_text", "text": reply}]}
    yield {"type": "response.created", "response": {"id": "r"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": "r"}}


def generate_gemini_events(reply):
    yield {"candidates": [{"content": {"role": "model", "parts": [{"text": reply}]}, "finishReason": "STOP"}]}


APIS = {
    "/messages": generate_anthropic_events,
    "/responses": generate_openai_events,
    ":streamGenerateContent": generate_gemini_events,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        events = next((APIS[end] for end in APIS if self.path.partition("?")[0].endswith(end)), None)
        if not events:
            self.send_error(404)
            return
        api, body = self.server, json.loads(raw)
        scripted = bool(body.get("tools"))  # auxiliary requests, such as for a title, have no tools
        if scripted:
            api.requests.append(body)
            time.sleep(api.pause)  # lets the client flush its transcript, as a real model does
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(next(api.replies, "(no more replies)") if scripted else "ok"):
            if scripted and event.get("type") == "content_block_delta":
                time.sleep(api.delay)
                api.line_times.append(time.monotonic())
            name = f"event: {event['type']}\n" if "type" in event else ""
            with suppress(ConnectionError):  # the client may have disconnected
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


@contextmanager
def serve_mock_api(replies, pause=0.5, delay=0.0):
    """Serve the replies in order. The server has `url`, the `requests` it got, and the `line_times` of its lines."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as api:
        api.replies, api.requests, api.line_times = iter(replies), [], []
        api.pause, api.delay = pause, delay  # seconds before each reply, and before each of its lines
        api.url = f"http://127.0.0.1:{api.server_port}"
        threading.Thread(target=api.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield api
        finally:
            api.shutdown()


def create_client_environment(home, url):
    env = create_environment(home, ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY="dummy")
    return {
        **env,
        "PATH": env["PATH"] + ":/usr/bin:/bin",
        **dict.fromkeys(("CLAUDE_CODE_TMPDIR", "XDG_RUNTIME_DIR"), str(home)),
        **dict.fromkeys(("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER"), "1"),
    }


def run_and_capture(command, project, env):
    process = subprocess.run(
        command, cwd=project, env=env, input="", capture_output=True, encoding="utf-8", timeout=120
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def run_client(client, home, project, replies, *arguments, **env):
    """Run one -p turn of Claude Code with the settings in `home`; return what it printed, and its model requests."""
    with serve_mock_api(replies) as api:
        return run_and_capture(
            [client, "-p", "Go.", *arguments], project, create_client_environment(home, api.url) | env
        ), api.requests
