"""The tracker's settings and addresses."""

from collections.abc import Sequence
from urllib.parse import quote, urlencode

SETTINGS_SCHEMA = {
    "type": "object",
    "required": ["url", "token"],
    "properties": {"url": {"description": "The address of the tracker"}, "token": {"description": "A secret"}},
}


def address(settings: dict[str, object]) -> str:
    if set(settings) != {"url"}:
        raise ValueError("its settings are `url` and `token`")
    return str(settings["url"]).rstrip("/")


def url(server: str, path: Sequence[str], query: dict[str, str] | None) -> str:
    escaped = "/".join(quote(segment, safe="") for segment in path)
    return f"{server}/api/{escaped}" + (f"?{urlencode(query)}" if query else "")
