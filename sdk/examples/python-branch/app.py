"""Connects the naming in `logic` to the host. `wit_world` is generated from the WIT during the build."""

import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import branch
from wit_world.imports import branch_facts, description
from wit_world.imports.types import SubjectKind_PullRequest

import logic


class Plugin(exports.Plugin):
    def describe(self) -> description.Manifest:
        kind = description.PluginKind_Branch()
        return description.Manifest("python-branch", kind, json.dumps(logic.SETTINGS_SCHEMA), [])

    def check_settings(self, settings: str) -> list[str]:
        try:
            logic.prefix(json.loads(settings))
        except ValueError as problem:
            raise Err(str(problem)) from problem
        return []


class Branch(exports.Branch):
    def make_plan(self, settings: str) -> branch.Plan:
        subject, base = branch_facts.get_subject(), branch_facts.get_start_branch()
        name = logic.name(logic.prefix(json.loads(settings)), branch_facts.get_slug(), subject.title)
        start: branch.Start = branch.Start_Branch(base) if base else branch.Start_DefaultBranch()
        if isinstance(subject.kind, SubjectKind_PullRequest):
            start = branch.Start_PullRequestHead()
        return branch.Plan(start, branch.NewBranch(name, name))
