import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from scripts.schemas import FOLDER, schemas

ROOT = Path(__file__).parents[1]


def validator(name):
    return Draft7Validator(json.loads((FOLDER / f"{name}.json").read_text()))


def examples():
    """The shipped files, and the docs' YAML blocks that a telling key gives away."""
    for path in ROOT.glob("workflows/*.yml"):
        yield "graph", path.read_text()
    for path in ROOT.glob("workflows/recipes/*.yml"):
        yield "recipe", path.read_text()
    kinds = {
        "nodes": "graph",
        "goal": "recipe",
        **dict.fromkeys(("mcp_servers", "pass_env", "budget"), "config"),
    }
    for page in ROOT.glob("docs/**/*.md"):
        for block in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
            yield from ((kind, block) for key, kind in kinds.items() if re.search(f"(?m)^{key}:", block))


def test_the_committed_schemas_are_current():
    committed = {path.name: path.read_text() for path in FOLDER.iterdir()}
    assert committed == schemas(), "Run `python -m scripts.schemas`."


@pytest.mark.parametrize("name", ["config", "recipe", "graph"])
def test_every_key_is_described(name):
    schema = validator(name).schema
    Draft7Validator.check_schema(schema)
    objects = [schema, *schema["definitions"].values()]
    keys = [pair for each in objects for pair in each.get("properties", {}).items()]
    assert [key for key, about in keys if not about.get("description")] == []


def test_editors_accept_the_shipped_files_and_the_docs_examples():
    found = list(examples())
    assert {kind for kind, _ in found} == {"config", "recipe", "graph"}
    for kind, text in found:
        validator(kind).validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("{budget: 500k, check: make, maxFiles: 3, max-prs: 1, labels: }", True),
        ("mcp_servers: {a: {command: a, arg: b}}", True),
        ("budget: lots", False),
        ("modle: a", False),
        ("max-prs: 0", False),
    ],
)
def test_editors_are_as_lenient_as_the_loader_and_no_more(text, valid):
    assert validator("config").is_valid(yaml.safe_load(text)) is valid
