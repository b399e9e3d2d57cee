"""A source for a small HTTP tracker. `wit_world` is generated from the WIT during the build."""

import json
from typing import Any

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import source
from wit_world.imports import description, http, types

import logic

TOKEN = description.Credential("token", "authorization", "Bearer ", None)
SERVER = description.Capability_Server(description.Server("url", None, TOKEN))


class Plugin(exports.Plugin):
    def describe(self) -> description.Manifest:
        kind = description.PluginKind_Source()
        return description.Manifest("python-source", kind, json.dumps(logic.SETTINGS_SCHEMA), [SERVER])

    def check_settings(self, settings: str) -> list[str]:
        try:
            logic.address(json.loads(settings))
        except ValueError as problem:
            raise Err(str(problem)) from problem
        return []


def ask(settings: str, *path: str, query: dict[str, str] | None = None, body: object = None) -> Any:
    url = logic.url(logic.address(json.loads(settings)), path, query)
    method, data = ("GET", b"") if body is None else ("POST", json.dumps(body).encode())
    response = http.send(http.Request(method, url, [("content-type", "application/json")], data, TOKEN.setting))
    if response.status < 300:
        return json.loads(response.body)
    said = f"the tracker answered {response.status}"
    errors: dict[int, types.Error] = {
        401: types.Error_Unauthorised(f"{said}; renew the token"),
        404: types.Error_NotVisible(f"{said}; check the name, and that the token has access"),
        410: types.Error_Gone(),
    }
    raise Err(errors.get(response.status, types.Error_Transient(said)))


def subject_of(ticket: dict[str, Any]) -> types.Subject:
    return types.Subject(
        id=ticket["id"],
        kind=types.SubjectKind_Issue(),
        open=not ticket["done"],
        title=ticket["summary"],
        body=ticket["description"],
        url=ticket["link"],
        author=types.Actor(ticket["reporter"], False),
        labels=ticket["tags"],
        assignees=[],
        attributes=[],
    )


class Source(exports.Source):
    def get_account(self, settings: str) -> types.Actor:
        return types.Actor(ask(settings, "me")["login"], False)

    def list_repositories(self, settings: str) -> list[str]:
        return []

    def get_repository(self, settings: str, repo: str) -> source.Repository:
        ask(settings, "projects", repo)
        return source.Repository(None, None)

    def list_open(self, settings: str, repo: str, page: str | None) -> types.Page:
        found = ask(settings, "projects", repo, "tickets", query={"since": "0", "page": page or "1"})
        return types.Page([subject_of(ticket) for ticket in found["tickets"] if not ticket["done"]], found["next"])

    def list_changes(self, settings: str, repo: str, cursor: str | None) -> types.Changes:
        # First, so that what changes meanwhile is reported again rather than never.
        revision = str(ask(settings, "projects", repo)["revision"])
        if cursor is None or not cursor.isdigit():
            return types.Changes([], revision, True, [])
        found = ask(settings, "projects", repo, "tickets", query={"since": cursor, "page": "1"})
        return types.Changes([subject_of(ticket) for ticket in found["tickets"]], revision, bool(found["next"]), [])

    def get_subject(self, settings: str, repo: str, id: str) -> types.Subject:
        return subject_of(ask(settings, "projects", repo, "tickets", id))

    def list_activity(self, settings: str, repo: str, id: str) -> list[types.Activity]:
        comments, kind = ask(settings, "projects", repo, "tickets", id, "comments"), types.ActivityKind_Comment()
        return [types.Activity(str(c["id"]), kind, types.Actor(c["author"], False), c["text"], []) for c in comments]

    def get_role(self, settings: str, repo: str, actor: types.Actor) -> types.Role:
        members = [login.lower() for login in ask(settings, "projects", repo)["members"]]
        return types.Role.WRITE if actor.login.lower() in members else types.Role.NONE

    def post_comment(self, settings: str, repo: str, id: str, body: str) -> None:
        ask(settings, "projects", repo, "tickets", id, "comments", body={"text": body})
