"""The example service in a process of its own, on a free port of the loopback interface."""

import json
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

SERVICE = Path(__file__).parents[2] / "examples" / "service.py"


@contextmanager
def serving(fitted_file, python=sys.executable):
    """Gives a function from a request's body to the status and the JSON that come back."""

    def ask(body, method="POST"):
        connection.request(method, "/", body)
        response = connection.getresponse()
        return response.status, json.load(response)

    command = [python, SERVICE, fitted_file, "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            port = int(service.stdout.readline().rpartition(":")[2])
            with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
                yield ask
        finally:
            service.kill()
