"""Holds requests and answers to GitHub's OpenAPI description.

`python -m tests.fakes.github_description` fetches it with npm into a git-ignored cache, trimmed to the
operations that the fake serves. Run it again after adding one.
"""

import json
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from bot.core.ids import digest
from tests.fakes import github_checks, github_owners, github_reviews  # noqa: F401  They add routes.
from tests.fakes.github_api import ROUTES

PACKAGE = "@octokit/openapi@24.0.0"
CACHED = Path(__file__).parents[2] / ".github_cache" / f"{digest(PACKAGE, sorted(ROUTES))}.json"
MISSING = "GitHub's OpenAPI description is missing: run `python -m tests.fakes.github_description`"
PROSE = ("description", "example", "examples", "title", "summary")
SAMPLED = 2
"""Items of a list come from one function, so the first ones stand for the rest."""


def request_problems(operation, query, body):
    if not (described := _operations().get(operation)):
        return []
    problems = [f"unknown parameter {name}" for name in query if name not in described["query"]]
    for name, schema in described["query"].items():
        if name in query:
            number = schema.get("type") == "integer" and query[name].isdigit()
            problems += _problems(int(query[name]) if number else query[name], schema)
    if schema := described["body"]:
        problems += _problems(body, schema)
        known = {name for form in (schema, *schema.get("oneOf", ())) for name in form.get("properties", ())}
        problems += [f"unknown field {name}" for name in body or () if name not in known]
    return problems


def answer_problems(operation, status, answer):
    if not (described := _operations().get(operation)):
        return []
    if str(status) not in described["answers"]:
        # The description lists only some of each operation's errors.
        return [f"undescribed status {status}"] if status < 400 else []
    return _problems(
        answer[:SAMPLED] if isinstance(answer, list) else answer, described["answers"][str(status)]
    )


def _problems(value, schema):
    from jsonschema import Draft4Validator

    return [
        f"{error.json_path}: {error.message[:200]}" for error in Draft4Validator(schema).iter_errors(value)
    ]


@cache
def _operations():
    return json.loads(CACHED.read_bytes()) if CACHED.exists() else {}


def _plain(node, whole, names=False):
    """As JSON Schema with no references. `names` says that the keys are property names, not keywords."""
    if isinstance(node, list):
        return [_plain(item, whole) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        *_, kind, name = node["$ref"].split("/")
        return _plain(whole["components"][kind][name], whole)
    kept = {key: value for key, value in node.items() if names or key not in PROSE}
    plain = {key: _plain(value, whole, key == "properties" and not names) for key, value in kept.items()}
    if names or not plain.pop("nullable", False):
        return plain
    if "type" in plain and not plain.keys() & {"enum", "allOf", "anyOf", "oneOf"}:
        return plain | {"type": [plain["type"], "null"]}
    return {"anyOf": [{"type": "null"}, plain]}


def _trimmed(operation, whole):
    def schema(part):
        return part.get("content", {}).get("application/json", {}).get("schema", {})

    method, path = operation.split()
    found = _plain(whole["paths"][path][method.lower()], whole)
    return {
        "query": {
            each["name"]: each["schema"] for each in found.get("parameters", ()) if each["in"] == "query"
        },
        "body": schema(found.get("requestBody", {})),
        "answers": {status: schema(answer) for status, answer in found["responses"].items()},
    }


def from_npm(package, path):
    """One JSON file of a package."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["npm", "pack", "--loglevel=error", package], cwd=folder, check=True)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
            return json.load(archive.extractfile(next(it for it in archive if it.name == f"package/{path}")))


def save(path, value):
    path.parent.mkdir(exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(value))
    partial.replace(path)


def fetch():
    whole = from_npm(PACKAGE, "generated/api.github.com.json")
    save(CACHED, {operation: _trimmed(operation, whole) for operation in ROUTES})


if __name__ == "__main__":
    if not CACHED.exists():
        fetch()
    print(CACHED)
