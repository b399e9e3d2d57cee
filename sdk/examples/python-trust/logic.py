"""Trusts the people in its settings, and whoever has write access."""

from collections.abc import Callable

SETTINGS_SCHEMA = {"type": "object", "properties": {"members": {"type": "array", "items": {"type": "string"}}}}


def members(settings: dict[str, object]) -> set[str]:
    logins = settings.get("members", [])
    if set(settings) - {"members"} or not isinstance(logins, list):
        raise ValueError("its only setting is `members`, a list of logins")
    return {str(login).lower() for login in logins}


def trusts(team: set[str], login: str, can_write: Callable[[], bool]) -> bool:
    return login.lower() in team or can_write()
