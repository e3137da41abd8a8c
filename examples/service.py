"""Serves a fitted model on this machine: python service.py FILE.pfn [PORT]

POST a JSON list of rows, each a list of cells or an object by column name.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd

import pfnrt

MOST_BYTES = 1_000_000
classifier = pfnrt.load(sys.argv[1])  # once; any number of threads may then predict with it
columns = getattr(classifier, "feature_names_in_", None)


def classify(rows):
    if not isinstance(rows, list) or not rows:
        raise ValueError("Send a list of one or more rows")
    if columns is not None:
        cells = [[row[name] for name in columns] if isinstance(row, dict) else row for row in rows]
        rows = pd.DataFrame(cells, columns=columns)
    probabilities = classifier.predict_proba(rows)
    return {"classes": classifier.classes_.tolist(), "probabilities": probabilities.tolist()}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            length = int(self.headers.get("Content-Length", 0))
            if not 0 < length <= MOST_BYTES:
                raise ValueError(f"Send between 1 and {MOST_BYTES:,} bytes")
            self.reply(200, classify(json.loads(self.rfile.read(length))))
        except KeyError as error:
            self.reply(400, {"error": f"A row has no column {error}"})
        except (ValueError, TypeError) as error:
            self.reply(400, {"error": str(error)})

    def reply(self, status, content):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


with ThreadingHTTPServer(("127.0.0.1", int((sys.argv[2:] or [8000])[0])), Handler) as server:
    print(f"Listening at http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
