"""Each YAML, JavaScript and role example is given to what would read it in use."""

import re

import pytest
import yaml

from bot.agent.roles import read_role
from bot.core.settings.loading import load_config
from bot.sites.recipes import read_recipe
from tests.docs.pages import ROOT, examples


def kind_of(example):
    if example.language != "yaml":
        return example.language
    data = yaml.safe_load(example.text) or {}
    if isinstance(data, list) or "jobs" in data:
        return "action"
    return "graph" if "nodes" in data else "recipe" if "goal" in data else "settings"


def each(*kinds):
    found = [example for example in examples("yaml", "js", "markdown") if kind_of(example) in kinds]
    assert found
    return pytest.mark.parametrize("example", found, ids=str)


@each("settings")
def test_settings_load(example, home):
    path = home / ".config" / "wf-bot" / "config.yml"
    path.parent.mkdir(parents=True)
    default = load_config(home, {})
    path.write_text(example.text)
    assert (load_config(home, {}) != default) == bool(yaml.safe_load(example.text))


@each("recipe")
def test_recipes_load_and_pass_their_cases(example, project, wf):
    project.commit({"example.yml": example.text})
    if read_recipe(project.root / "example.yml").cases:
        wf.json("recipes", "test", "example.yml")


@each("graph", "js")
def test_workflows_are_valid(example, project, wf):
    name = "example.js" if example.language == "js" else "example.yml"
    project.commit({name: example.text})
    wf.json("workflows", "validate", name)


@each("markdown")
def test_roles_load(example, tmp_path):
    (path := tmp_path / "example.md").write_text(example.text)
    assert f"name: {read_role(path).name}\n" in example.text


@each("action")
def test_github_workflows_give_only_inputs_that_exist(example):
    data = yaml.safe_load(example.text)
    jobs = [{"steps": data}] if isinstance(data, list) else data["jobs"].values()
    for use in (use for job in jobs for use in job.get("steps", [job])):
        if ours := re.fullmatch(r"OWNER/wf-bot/?(.*)@\w+", use.get("uses", "")):
            used = yaml.safe_load((ROOT / (ours[1] or "action.yml")).read_text())
            # YAML reads the key `on` as true.
            offered = used[True]["workflow_call"] if ours[1] else used
            assert set(use["with"]) <= set(offered["inputs"])
            assert set(use.get("secrets", ())) <= set(offered.get("secrets", ()))
