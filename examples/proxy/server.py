"""A web service that says which version and instance it is, and finishes its requests when it is told to stop."""

import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

GREETING = "version {VERSION} from {BERTH_JOB}/{BERTH_INDEX} on {BERTH_NODE}\n".format_map(os.environ).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(GREETING)))
        self.end_headers()
        self.wfile.write(GREETING)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Logs nothing, as most requests are probes."""


class Server(ThreadingHTTPServer):
    daemon_threads = False  # so that closing waits for the requests in progress


with Server((os.environ.get("LISTEN", ""), int(os.environ["BERTH_PORT_HTTP"])), Handler) as server:
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=server.shutdown).start())
    print("listening on port", server.server_port, flush=True)
    server.serve_forever()
