"""A chat platform with text and no files. It speaks a small part of Mattermost's API, for you to replace with yours."""

import json
from typing import Any
from urllib.parse import quote

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import chat
from wit_world.imports import description, http, types

import logic

TOKEN = description.Credential("token", "authorization", "Bearer ", None)
SERVER = description.Capability_Server(description.Server("url", None, TOKEN))
NO_FILES = types.Error_Rejected("this platform has no files")


class Plugin(exports.Plugin):
    def describe(self) -> description.Manifest:
        return description.Manifest("python-chat", description.PluginKind_Chat(), '{"type": "object"}', [SERVER])

    def check_settings(self, settings: str) -> list[str]:
        if list(json.loads(settings)) != ["url"]:
            raise Err("the settings are `url` and `token`")
        return []


def api(settings: str) -> str:
    return f"{json.loads(settings)['url'].rstrip('/')}/api/v4"


def ask(settings: str, method: str, *path: str, query: str = "", body: object = None) -> Any:
    url = "/".join([api(settings), *(quote(part, safe="") for part in path)]) + query
    data = b"" if body is None else json.dumps(body).encode()
    response = http.send(http.Request(method, url, [("content-type", "application/json")], data, TOKEN.setting))
    if response.status < 300:
        return json.loads(response.body)
    said = f"the server answered {response.status}"
    errors: dict[int, types.Error] = {404: types.Error_Gone(), 429: types.Error_RateLimited(None)}
    raise Err(
        errors.get(
            response.status, types.Error_Rejected(said) if response.status < 500 else types.Error_Transient(said)
        )
    )


def messages(posts: list[dict[str, Any]], me: chat.User, is_direct: bool) -> list[chat.Message]:
    def message(post: dict[str, Any]) -> chat.Message:
        text, mentions_me = logic.without_mention(post["message"], me.name)
        place = chat.Place(post["channel_id"], post["root_id"] or None)
        return chat.Message(post["id"], place, post["user_id"], text, mentions_me, is_direct, [], post["create_at"], [])

    return sorted((message(post) for post in posts if logic.is_by_a_person(post, me.id)), key=lambda one: one.time)


class Chat(exports.Chat):
    def identify(self, settings: str) -> chat.User:
        found = ask(settings, "GET", "users", "me")
        return chat.User(found["id"], found["username"])

    def connect(self, settings: str) -> chat.Socket:
        return chat.Socket(api(settings).replace("http", "ws", 1) + "/websocket", TOKEN.setting)

    def decode(self, settings: str, me: chat.User, text: str) -> chat.Frame:
        frame = json.loads(text)
        match frame.get("event"):
            case "hello":
                return chat.Frame([chat.Event_Ready()], [])
            case "posted":
                found = messages([json.loads(frame["data"]["post"])], me, frame["data"]["channel_type"] == "D")
                return chat.Frame([chat.Event_Message(message) for message in found], [])
            case "reaction_added":
                said, channel = json.loads(frame["data"]["reaction"]), frame["broadcast"]["channel_id"]
                reaction = chat.Reaction(channel, said["post_id"], said["user_id"], said["emoji_name"])
                return chat.Frame([chat.Event_Reaction(reaction)], [])
        return chat.Frame([], [])

    def direct_channels(self, settings: str, me: chat.User) -> list[str]:
        return [one["id"] for one in ask(settings, "GET", "users", "me", "channels") if one["type"] == "D"]

    def missed(self, settings: str, me: chat.User, channel: str, since: int, threads: list[str]) -> list[chat.Message]:
        found = ask(settings, "GET", "channels", channel, "posts", query=f"?since={since}")
        return messages(list(found["posts"].values()), me, ask(settings, "GET", "channels", channel)["type"] == "D")

    def find_user(self, settings: str, id_or_name: str) -> chat.User | None:
        by = [] if len(id_or_name) == 26 and id_or_name.isalnum() else ["username"]
        try:
            found = ask(settings, "GET", "users", *by, id_or_name.lower())
        except Err as problem:
            if isinstance(problem.value, types.Error_Gone):
                return None
            raise
        return chat.User(found["id"], found["username"])

    def longest_post(self) -> int:
        return 8000

    def post(self, settings: str, place: chat.Place, markdown: str, key: str) -> str:
        where = {"channel_id": place.channel, "root_id": place.thread or "", "pending_post_id": key}
        return str(ask(settings, "POST", "posts", body={**where, "message": logic.quiet(markdown)})["id"])

    def edit(self, settings: str, channel: str, post: str, markdown: str) -> None:
        ask(settings, "PUT", "posts", post, "patch", body={"message": logic.quiet(markdown)})

    def react(self, settings: str, me: chat.User, channel: str, post: str, emoji: str) -> None:
        ask(settings, "POST", "reactions", body={"user_id": me.id, "post_id": post, "emoji_name": emoji})

    def upload(self, settings: str, place: chat.Place, name: str, data: bytes) -> None:
        raise Err(NO_FILES)

    def download(self, settings: str, attachment: str) -> bytes:
        raise Err(NO_FILES)
