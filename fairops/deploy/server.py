"""Running `bentoml serve` on a bento, and leaving no process behind."""

from __future__ import annotations

import errno
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address

import psutil

from ..errors import FairopsError, InputError
from .bento import Bento
from .runtime.access import ALLOW_ANONYMOUS, HOSTS, PARENT, WORKERS, Access

_GRACE_SECONDS = 10  # for requests under way; BentoML alone would wait a day
_POLL_SECONDS = 0.1
_STOPS = (signal.SIGINT, signal.SIGTERM)


@dataclass(frozen=True)
class Server:
    """Where and how `fairops serve` will listen."""

    address: IPv4Address | IPv6Address
    port: int
    workers: int
    allow_anonymous: bool

    @classmethod
    def plan(cls, host: str, port: int, workers: int, allow_anonymous: bool) -> Server:
        """Check the host, the token and the port, before any time goes into packaging."""
        try:
            address = ip_address("127.0.0.1" if host == "localhost" else host.strip("[]"))
        except ValueError:
            raise InputError(
                f"--host takes an IP address, such as 127.0.0.1 or 0.0.0.0, not {host!r}."
            ) from None
        server = cls(address, port, workers, allow_anonymous)
        Access.of(server._environment())
        server._check_port()
        return server

    @property
    def url(self) -> str:
        return f"http://{self._host}:{self.port}"

    @property
    def needs_token(self) -> bool:
        return bool(Access.of(self._environment()).token)

    def run(self, package: Callable[[], Bento]) -> None:
        """Package, then serve until a signal says to stop."""
        with _stops() as stops:
            command = [sys.executable, "-P", "-m", "bentoml", "serve", str(package().path)]
            command += ["--host", str(self.address), "--port", str(self.port)]
            if stops:
                return
            process = psutil.Popen(command, env=self._environment(), stdin=subprocess.DEVNULL)
            try:
                while not stops and process.poll() is None:
                    time.sleep(_POLL_SECONDS)
            finally:
                _end(process)
            if process.returncode:
                raise FairopsError(f"The server stopped with status {process.returncode}.")

    @property
    def _host(self) -> str:
        return f"[{self.address}]" if self.address.version == 6 else str(self.address)

    def _environment(self) -> dict[str, str]:
        environment = os.environ | {WORKERS: str(self.workers), PARENT: str(os.getpid())}
        if self.address.is_loopback or self.allow_anonymous:
            environment[ALLOW_ANONYMOUS] = "true"
        if self.address.is_loopback:
            # A web page can point its own name at loopback, but its requests still carry the name.
            environment[HOSTS] = f"localhost,{self._host},{environment.get(HOSTS, '')}"
        return environment

    def _check_port(self) -> None:
        family = socket.AF_INET6 if self.address.version == 6 else socket.AF_INET
        try:
            socket.create_server((str(self.address), self.port), family=family).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise InputError(
                    f"Port {self.port} is in use. Stop what listens there, or give another --port."
                ) from None
            raise InputError(
                f"Cannot listen on {self.url}: {os.strerror(error.errno or 0)}. "
                "Give another --host or --port."
            ) from None


@contextmanager
def _stops() -> Iterator[list[int]]:
    """Collect stop signals in a list, so that none of them interrupts the clean-up."""
    received: list[int] = []
    before = {stop: signal.signal(stop, lambda n, _: received.append(n)) for stop in _STOPS}
    try:
        yield received
    except FairopsError:
        if not received:  # Ctrl-C reaches the children too, and their failing is then no news
            raise
    finally:
        # Once told to stop, a second signal must not cut the exit short either.
        for stop, handler in before.items():
            signal.signal(stop, signal.SIG_IGN if received else handler)


def _children(process: psutil.Popen) -> set[psutil.Process]:
    try:
        return set(process.children(recursive=True))
    except psutil.NoSuchProcess:
        return set()


def _end(process: psutil.Popen) -> None:
    """Ask the server to stop, wait for its requests, and then kill whatever it started."""
    family = _children(process)
    deadline = time.monotonic() + _GRACE_SECONDS
    if process.poll() is None:
        process.terminate()
    while process.poll() is None and time.monotonic() < deadline:
        family |= _children(process)
        time.sleep(_POLL_SECONDS)
    for member in (process, *family):
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
