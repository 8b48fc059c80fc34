"""Real servers for tests, on free loopback ports."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from tempfile import TemporaryFile

import httpx
import psutil


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@dataclass
class Running:
    url: str
    process: psutil.Popen
    _output: object

    @property
    def log(self):
        self._output.seek(0)
        return self._output.read().decode(errors="replace")

    @property
    def family(self):
        return [self.process, *self.process.children(recursive=True)]


@contextmanager
def started(command, probe="/readyz", **options):
    """Run a command that takes --host and --port until it is ready; end it and its children."""
    port = free_port()
    command = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    with TemporaryFile("a+b") as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT, **options)
        running = Running(f"http://127.0.0.1:{port}", process, output)
        try:
            _wait_for(running, probe)
            yield running
        finally:
            family = running.family if process.poll() is None else []
            if family:
                process.terminate()
            for survivor in psutil.wait_procs(family, timeout=20)[1]:
                with suppress(psutil.NoSuchProcess):
                    survivor.kill()


def serving(reference, *options, **process_options):
    """The real `fairops serve`, as a `Running`."""
    command = [sys.executable, "-m", "fairops", "serve", reference, *options]
    return started(command, **process_options)


@contextmanager
def served(reference, *options):
    """The real `fairops serve`, as its base URL."""
    with serving(reference, *options) as running:
        yield running.url


def _wait_for(running, probe, seconds=240):
    deadline = time.monotonic() + seconds
    with httpx.Client(trust_env=False) as client:
        while running.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(running.url + probe).is_success:
                    return
            time.sleep(0.2)
    raise AssertionError(f"The server did not become ready:\n{running.log}")
