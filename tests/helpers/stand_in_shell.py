"""Stands in for trace_processor_shell: serves the embedded engine over the stock HTTP protocol."""

import argparse
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from et_perfetto.query.engine.embedded import EmbeddedEngine
from et_perfetto.query.engine.wasm_host import WasmTransport

parser = argparse.ArgumentParser()
parser.add_argument("--http-port", type=int)
parser.add_argument("--add-sql-package")
arguments, _ = parser.parse_known_args()

engine, chunks = EmbeddedEngine(WasmTransport()), []
backend = engine.client.http
# As in Perfetto's ParsePackagePath, from v54 on.
path, separator, name = arguments.add_sql_package.rpartition("@")
folder = Path(path if separator else name)
engine.register_package(folder.name, {f"{folder.name}.{path.stem}": path.read_text() for path in folder.glob("*.sql")})


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body, reply = self.rfile.read(int(self.headers.get("Content-Length", 0))), b""
        if self.path == "/parse":
            chunks.append(body)
        elif self.path == "/notify_eof":
            engine.load(chunks)
        elif self.path == "/query":
            reply = backend.execute_query(backend.protos.QueryArgs.FromString(body).sql_query).SerializeToString()
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = answer


HTTPServer(("127.0.0.1", arguments.http_port), Handler).serve_forever()
