"""Makes a call for each line of input. differential_clients_test.go gives the format."""
import http.client
import sys
from urllib.parse import urlsplit

import urllib3


class Urllib3:
    """A pool with urllib3's default retries."""

    def __init__(self):
        self.pool = urllib3.PoolManager()

    def close(self):
        self.pool.clear()

    def call(self, method, url, body, timeout):
        response = self.pool.request(method, url, body=body, timeout=timeout)
        return response.status, response.data


class HTTPClient:
    """One connection. As xmlrpc.client does, it sends any request again if a kept connection proves closed."""

    def __init__(self):
        self.connection = None

    def close(self):
        if self.connection:
            self.connection.close()
        self.connection = None

    def call(self, method, url, body, timeout):
        kept = self.connection and self.connection.sock
        try:
            return self.send(method, urlsplit(url), body, timeout)
        except ConnectionError:
            if not kept:
                raise
            return self.send(method, urlsplit(url), body, timeout)

    def send(self, method, url, body, timeout):
        try:
            if not (self.connection and self.connection.sock):
                self.connection = http.client.HTTPConnection(url.netloc, timeout=timeout)
                self.connection.connect()
            self.connection.sock.settimeout(timeout)
            self.connection.request(method, f"{url.path}?{url.query}", body)
            response = self.connection.getresponse()
            return response.status, response.read()
        except Exception:
            self.close()
            raise


client = {"urllib3": Urllib3, "http.client": HTTPClient}[sys.argv[1]]()
for line in sys.stdin:
    if line == "disconnect\n":
        client.close()
        print("done", flush=True)
        continue
    method, url, upload, millis = line.split()
    try:
        status, body = client.call(method, url, b"x" * int(upload) or None, int(millis) / 1000)
        answer = f"{status} {body.decode(errors='replace')}"
    except Exception as error:
        answer = f"error {error!r}"
    print(answer.replace("\n", " "), flush=True)
