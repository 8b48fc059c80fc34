"""Who may call the service. It is read from the environment, so that no bento holds a secret."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from hmac import compare_digest

from ...errors import InputError

TOKEN = "FAIROPS_TOKEN"
ALLOW_ANONYMOUS = "FAIROPS_ALLOW_ANONYMOUS"
HOSTS = "FAIROPS_HOSTS"
WORKERS = "FAIROPS_WORKERS"
PARENT = "FAIROPS_PARENT"  # the id of a process that this one must not outlive

_PORT = re.compile(r":\d*$")


@dataclass(frozen=True)
class Access:
    """The token and the host names that a request must have."""

    token: bytes = field(repr=False)  # empty lets anyone in
    hosts: frozenset[str]  # empty admits any

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> Access:
        token = environment.get(TOKEN, "").strip()
        if not token and environment.get(ALLOW_ANONYMOUS, "").lower() not in ("true", "1"):
            raise InputError(
                f"Other machines may reach this service, so it needs a token. Set {TOKEN} to a "
                "long random secret, which callers then send as 'Authorization: Bearer SECRET'. "
                f"To let anyone call it, set {ALLOW_ANONYMOUS}=true."
            )
        hosts = environment.get(HOSTS, "").replace(",", " ").split()
        return cls(token.encode(), frozenset(map(_name, hosts)))

    def admits_host(self, header: bytes) -> bool:
        return not self.hosts or _name(header.decode("latin-1")) in self.hosts

    def admits_caller(self, authorization: bytes) -> bool:
        scheme, _, token = authorization.partition(b" ")
        is_bearer = scheme.lower() == b"bearer"
        return not self.token or (is_bearer and compare_digest(token.strip(), self.token))


def _name(host: str) -> str:
    return _PORT.sub("", host).lower()
