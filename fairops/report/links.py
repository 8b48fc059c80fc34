"""Section links that work inside MLflow's UI."""

from __future__ import annotations

from base64 import b64encode
from hashlib import sha256

# MLflow shows a page from a blob: address in a sandboxed frame, which may not go to "#section".
_SCRIPT = """
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  event.preventDefault();
  document.getElementById(link.getAttribute("href").slice(1)).scrollIntoView();
});
"""
_POLICY = "default-src 'none';"


def for_mlflow(page: str) -> str:
    """The copy of a page to log as an artifact. Its policy admits this one script, by its hash.

    The user's own file stays free of scripts, which mail filters distrust.
    """
    digest = b64encode(sha256(_SCRIPT.encode()).digest()).decode()
    allowing = page.replace(_POLICY, f"{_POLICY} script-src 'sha256-{digest}';", 1)
    return allowing.replace("</head>", f"<script>{_SCRIPT}</script>\n</head>", 1)
