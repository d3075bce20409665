"""A receiver for `baton consume --post`, in Python's standard library.

    python3 receiver.py 8000 &
    baton consume --post http://127.0.0.1:8000/events

Put your own work in handle. If BATON_POST_AUTHORIZATION is set, requests must carry it.
"""

import hmac
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

AUTHORIZATION = os.environ.get("BATON_POST_AUTHORIZATION", "").strip()  # a secret file often ends in a newline
output = threading.Lock()  # partitions are posted side by side


class BadEvent(Exception):
    """No retry can mend this batch. Baton halves it to find the event at fault."""


def handle(events):
    """Takes one partition's events, in order, and returns once they are done with for good.

    After a failure or a crash they come again, so doing this twice must be harmless.
    An event's partition and sequence identify it. A call that outlasts --post-timeout goes on
    beside its retry and later batches, so never let an older event overwrite a newer one.
    """
    if any("body" not in event for event in events):
        raise BadEvent("an event's body is not text")
    with output:
        sys.stdout.write("".join(json.dumps(event) + "\n" for event in events))
        sys.stdout.flush()


class Receiver(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # keeps connections open
    timeout = 120  # frees the thread of a dead connection; Baton closes an idle one after 90 s

    def do_POST(self):
        given = self.headers.get("Authorization", "")
        if AUTHORIZATION and not hmac.compare_digest(given.encode(), AUTHORIZATION.encode()):
            self.discard_body()
            return self.send_error(401)
        # Any other exception closes the connection with no reply, and Baton tries again.
        try:
            handle(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        except BadEvent as why:
            print("refused:", why, file=sys.stderr)
            return self.reply(422)
        self.reply(204)

    def discard_body(self):
        """Without this, the sender of a large request sees a broken connection and not the status."""
        left = int(self.headers.get("Content-Length", 0))
        while left > 0 and (piece := self.rfile.read(min(left, 65536))):
            left -= len(piece)

    def reply(self, status, headers=()):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        if status != 204:
            self.send_header("Content-Length", "0")
        self.end_headers()

    def log_request(self, code="-", size="-"):
        pass  # the path may be a secret


class Server(ThreadingHTTPServer):
    request_queue_size = 128  # every partition connects at the start


def serve(receiver=Receiver):
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8000
    server = Server(("127.0.0.1", port), receiver)
    print("listening on port", server.server_port, file=sys.stderr, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    serve()
