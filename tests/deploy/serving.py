"""Real servers for tests, on free loopback ports, and the service's routes without one."""

import asyncio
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


def routes_of(release, folder, monkeypatch):
    """The service's own routes as an ASGI app in this process, with no BentoML behind them."""
    from prometheus_client import values
    from starlette.applications import Starlette

    from fairops.deploy.runtime.access import Access
    from fairops.deploy.runtime.app import App
    from fairops.deploy.runtime.counters import Counters

    # The library chooses where counts go when it is imported, which a worker does only once.
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(folder))
    monkeypatch.setattr(values, "ValueClass", values.MultiProcessValue())
    return App(Starlette(), release, Access(b"", frozenset()), Counters(release.model, folder))


def ask(app, route, **request):
    """POST to such an app if there is a body, else GET."""

    async def exchange():
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            return await client.request("POST" if request else "GET", route, **request)

    return asyncio.run(exchange())


def _wait_for(running, probe, seconds=240):
    deadline = time.monotonic() + seconds
    with httpx.Client(trust_env=False) as client:
        while running.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(running.url + probe).is_success:
                    return
            time.sleep(0.2)
    raise AssertionError(f"The server did not become ready:\n{running.log}")
