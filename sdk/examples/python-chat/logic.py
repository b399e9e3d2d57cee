"""What needs no host, and so can be tested with plain Python."""

from typing import Any


def is_by_a_person(post: dict[str, Any], bot_id: str) -> bool:
    """A webhook can call itself anything."""
    marks = post.get("props") or {}
    return not (post.get("type") or "from_bot" in marks or "from_webhook" in marks or post["user_id"] == bot_id)


def without_mention(text: str, bot_name: str) -> tuple[str, bool]:
    rest = text.removeprefix(f"@{bot_name} ")
    return rest, rest != text


def quiet(markdown: str) -> str:
    """The agent's words must notify nobody."""
    return markdown.replace("@", "@\u200b")
