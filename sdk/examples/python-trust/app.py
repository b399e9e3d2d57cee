"""Connects the policy in `logic` to the host. `wit_world` is generated from the WIT during the build."""

import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import trust
from wit_world.imports import description, trust_facts
from wit_world.imports.types import Role

import logic


class Plugin(exports.Plugin):
    def describe(self) -> description.Manifest:
        kind = description.PluginKind_Trust()
        return description.Manifest("python-trust", kind, json.dumps(logic.SETTINGS_SCHEMA), [])

    def check_settings(self, settings: str) -> list[str]:
        try:
            logic.members(json.loads(settings))
        except ValueError as problem:
            raise Err(str(problem)) from problem
        return []


class Trust(exports.Trust):
    def decide(self, settings: str) -> trust.Verdict:
        def can_write() -> bool:
            return trust_facts.get_role() in (Role.WRITE, Role.ADMIN)

        try:
            is_trusted = logic.trusts(logic.members(json.loads(settings)), trust_facts.get_actor().login, can_write)
        except Err:
            return trust.Verdict_Unknown("the role could not be looked up")
        return trust.Verdict_Allow("is on the team") if is_trusted else trust.Verdict_Deny("is not on the team")
