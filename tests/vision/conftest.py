import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest


@pytest.fixture
def server(tmp_path):
    """A folder, and the address at which it is served."""
    (folder := tmp_path / "served").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        yield folder, f"http://127.0.0.1:{http.server_port}/"
        http.shutdown()
