"""A loopback HTTP server that answers after a fixed delay, and takes next to no processor time itself."""

import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def slow_server(reply: bytes, delay: float) -> Iterator[tuple[str, list[bytes]]]:
    """Yields its URL and the bodies that it has received."""
    received: list[bytes] = []
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(reply)

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            for line in self.rfile:
                if line.lower().startswith(b"content-length:"):
                    length = int(line.split(b":")[1])
                elif line == b"\r\n":
                    received.append(self.rfile.read(length))
                    time.sleep(delay)
                    self.wfile.write(head + reply)

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads, request_queue_size = True, socket.SOMAXCONN

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}", received
        server.shutdown()
