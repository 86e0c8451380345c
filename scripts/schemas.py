"""Writes schemas/, for editors, from the types that the loaders use: `python -m scripts.schemas`."""

import ast
import inspect
import json
import re
from itertools import pairwise
from pathlib import Path

from bot.core.data.packages import DependencyChange
from bot.core.data.recipes import Recipe
from bot.core.documents import build_schema
from bot.core.settings.config import Config
from bot.core.settings.loading import BUDGETS
from bot.workflow.graph.model import Graph

FOLDER = Path(__file__).parents[1] / "schemas"
TOKENS = {"type": "string", "pattern": r"^\d[\d,_]*(\.\d+)? ?[kKmM]?$"}
REWRITE = {"type": "string", "description": "A rule for each of `patterns` or, with none, of `grep`."}


def schemas():
    """The text of each file, by its name."""
    config, recipe, graph = (_described(type_) for type_ in (Config, Recipe, Graph))
    for name in BUDGETS:
        config["properties"][name]["anyOf"].append(TOKENS)
    recipe["properties"]["rewrite"] = REWRITE
    named = {"config.json": config, "recipe.json": recipe, "graph.json": graph}
    return {name: json.dumps(_lenient(schema), indent=2) + "\n" for name, schema in named.items()}


def _described(type_):
    """Draft 7, which more editors know than any later one, with each field's docstring."""
    schema = json.loads(json.dumps(build_schema(type_)).replace("#/$defs/", "#/definitions/"))
    definitions = schema["$defs"]
    modules = dict.fromkeys(map(inspect.getmodule, (type_, DependencyChange)))
    for node in (node for module in modules for node in ast.parse(inspect.getsource(module)).body):
        if isinstance(node, ast.ClassDef) and "properties" in definitions.get(node.name, ()):
            fields = (pair for pair in pairwise([*node.body, None]) if isinstance(pair[0], ast.AnnAssign))
            for (_, after), field in zip(fields, definitions[node.name]["properties"].values(), strict=True):
                if isinstance(after, ast.Expr):
                    field["description"] = " ".join(after.value.value.split())
    own = definitions.pop(type_.__name__)
    return {"$schema": "http://json-schema.org/draft-07/schema#", **own, "definitions": definitions}


def _lenient(schema):
    """Accepts what `Document.tidied` does: a key's other spellings, an empty key, an item for a list."""
    objects = {"#": schema} | {f"#/definitions/{name}": each for name, each in schema["definitions"].items()}
    for place, each in objects.items():
        for name, field in each.get("properties", {}).items():
            about = {key: field.pop(key) for key in ("description", "default") if key in field}
            forms = field.pop("anyOf", None) or [field]
            forms += [form["items"] for form in forms if "items" in form]
            if name not in each.get("required", ()) and {"type": "null"} not in forms:
                forms.append({"type": "null"})
            each["properties"][name] = about | {"anyOf": forms}
            each.setdefault("patternProperties", {})[_spellings(name)] = {
                "$ref": f"{place}/properties/{name}"
            }
    return schema


def _spellings(name):
    words = (
        f"[{word[0]}{word[0].upper()}]{re.escape(word[1:])}" for word in name.removesuffix("s").split("_")
    )
    return f"^{'[-_ ]?'.join(words)}s?$"


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in schemas().items():
        (FOLDER / name).write_text(text)
