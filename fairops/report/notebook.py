"""A page inside a notebook's cell."""

from __future__ import annotations

from html import escape


def framed(page: str) -> str:
    """The page in a frame of its own, since its styles would otherwise restyle the notebook."""
    # Without a base, a link to a section would load the notebook's own address in the frame.
    page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
    return (
        f'<iframe sandbox title="fairops report" srcdoc="{escape(page)}" '
        'style="width: 100%; height: 720px; border: 1px solid #d9dde3; resize: vertical"></iframe>'
    )
