"""A reverse proxy on the loopback interface, with HTTPS and a path prefix. It passes WebSockets on."""

import contextlib
import re
import select
import socket
import socketserver
import ssl
import subprocess
import threading

PREFIX = b"/tools/speech"


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError), self.server.tls.wrap_socket(self.request, server_side=True) as client:
            head = b""
            while b"\r\n\r\n" not in head and (more := client.recv(1 << 16)):
                head += more
            head, is_inside = re.subn(rb"\A(\w+ )" + PREFIX + b"/", rb"\1/", head)
            if not is_inside:
                self.server.strays += head.split()[1:2]
                return
            with socket.create_connection(("127.0.0.1", self.server.target)) as server:
                server.sendall(head.replace(b"Connection: keep-alive", b"Connection: close", 1))  # one request each
                while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                    (server if source is client else client).sendall(data)


@contextlib.contextmanager
def reverse_proxy(port, folder):
    pem = folder / "proxy.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    subprocess.run([*command.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler) as proxy:
        proxy.daemon_threads, proxy.target, proxy.strays = True, port, []
        proxy.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        proxy.tls.load_cert_chain(pem)
        proxy.url = f"https://127.0.0.1:{proxy.server_address[1]}{PREFIX.decode()}/"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
