"""Serve the page on this machine, with the two headers that allow it threads."""

import argparse
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class IsolatingHandler(SimpleHTTPRequestHandler):
    extensions_map = {".mjs": "text/javascript"}  # noqa: RUF012  # Windows' registry may say otherwise.

    def end_headers(self):
        self.send_header("Cross-Origin-Opener-Policy", "same-origin")
        self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        self.send_header("Cache-Control", "no-cache")
        super().end_headers()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    handler = partial(IsolatingHandler, directory=Path(__file__).parent)
    with ThreadingHTTPServer(("127.0.0.1", parser.parse_args().port), handler) as server, suppress(KeyboardInterrupt):
        print(f"Open http://localhost:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
