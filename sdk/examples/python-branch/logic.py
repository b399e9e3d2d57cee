"""Names a branch after its subject, as in `agent/12-fix-the-login`."""

import re

SETTINGS_SCHEMA = {"type": "object", "properties": {"prefix": {"type": "string", "description": "Default: agent"}}}


def prefix(settings: dict[str, object]) -> str:
    if set(settings) - {"prefix"}:
        raise ValueError("its only setting is `prefix`")
    return str(settings.get("prefix", "agent"))


def name(start: str, slug: str, title: str) -> str:
    # Anyone can write a title, so only plain words get through.
    words = re.findall(r"[a-z0-9]{1,20}", title.lower())[:5]
    return f"{start}/{'-'.join([slug, *words])}"
