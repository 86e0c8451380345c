"""Reads, validates and writes recipe files, which are YAML."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import MISSING, Field, fields, is_dataclass, replace
from enum import StrEnum
from pathlib import Path

import yaml

from bot.core.data.recipes import Case, Expect, Recipe, Rule
from bot.core.documents import Document, load_yaml, read_text
from bot.core.errors import Refused
from bot.core.globs import path_filter
from bot.core.library import Kind, Library
from bot.core.text.wording import did_you_mean
from bot.rewrite.rules import Rewriter
from bot.rewrite.unless import UnlessChecker
from bot.syntax.languages import parse_language
from bot.syntax.matching.patterns import compile_pattern, compile_regex


def load_recipe(library: Library, name_or_file: str) -> Recipe:
    """Find a recipe by its name or path, and read it."""
    return read_recipe(find_recipe_file(library, name_or_file))


def read_recipe(path: Path) -> Recipe:
    """Read and validate a recipe file. Raises Refused, with the line at fault."""
    document = load_yaml(read_text(path), str(path))
    rewrite = document.data.pop("rewrite", None) if isinstance(document.data, dict) else None
    recipe = document.parse(Recipe)
    for index, lang in enumerate(recipe.langs):
        with _locate_errors(document, "langs", index):
            parse_language(lang)
    for index, pattern in enumerate(recipe.patterns):
        with _locate_errors(document, "patterns", index):
            compile_pattern(pattern, recipe.langs)
    for index, regex in enumerate(recipe.grep):
        with _locate_errors(document, "grep", index):
            compile_regex(regex)
    for index, rule in enumerate(recipe.rules):
        with _locate_errors(document, "rules", index):
            Rewriter([rule], recipe.langs)
            UnlessChecker([rule])
    for index, case in enumerate(recipe.cases):
        with _locate_errors(document, "cases", index):
            _validate_case(case)
    with _locate_errors(document, "paths"):
        path_filter(recipe.paths, recipe.exclude)
    if rewrite is not None:
        with _locate_errors(document, "rewrite"):
            if not isinstance(rewrite, str):
                raise Refused("rewrite must be text; put it in quotes.")
            recipe = add_rewrite_rules(recipe, rewrite)
    return replace(recipe, name=recipe.name or path.stem)


def add_rewrite_rules(recipe: Recipe, rewrite: str) -> Recipe:
    """Return the recipe with the rules that `--rewrite` stands for, placed before its own.

    There is one for each pattern or, if it has no patterns, for each regular expression.
    """
    rules = [Rule(pattern, rewrite) for pattern in recipe.patterns]
    rules = rules or [Rule(regex, rewrite, regex=True) for regex in recipe.grep]
    if not rules:
        raise Refused("--rewrite needs a --pattern or a --grep that says what to rewrite.")
    Rewriter(rules, recipe.langs)
    return replace(recipe, rules=(*rules, *recipe.rules))


def dump_recipe(recipe: Recipe) -> str:
    """Return a recipe as YAML, without the fields that have their default value."""
    return yaml.dump(
        _convert_to_yaml_data(recipe), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110
    )


def find_recipe_file(library: Library, name_or_file: str) -> Path:
    """Return the file that a recipe's path or name refers to. Raises Refused if there is none."""
    for path in (Path(name_or_file), library.root / name_or_file):
        if path.suffix.lower() in Kind.RECIPE.suffixes and path.is_file():
            return path
    if found := library.find(Kind.RECIPE, name_or_file):
        return found
    hint = did_you_mean(name_or_file, (path.stem for path in library.files(Kind.RECIPE)))
    raise Refused(f'no recipe or YAML file is named "{name_or_file}".{hint} See `wf-bot recipes list`.')


def _validate_case(case: Case) -> None:
    changes = case.expect in (Expect.RULE, Expect.AUTHOR)
    if changes and case.after is None:
        raise Refused("the case needs an `after`, or `expect: left` or `expect: no-site`.")
    if not changes and case.after is not None:
        raise Refused(f"a case with `expect: {case.expect}` stays as it is, so it takes no `after`.")


@contextmanager
def _locate_errors(document: Document, *keys: str | int) -> Iterator[None]:
    """Prefix any Refused error with the file and line of the given keys."""
    try:
        yield
    except Refused as error:
        raise Refused(f"{document.origin}:{document.line(*keys)}: {error}") from error


def _convert_to_yaml_data(value: object) -> object:
    """Convert dataclasses to dictionaries and lists, without the fields that have their default value."""
    if is_dataclass(value):
        given = (f.name for f in fields(value) if getattr(value, f.name) != _get_default(f))
        return {name: _convert_to_yaml_data(getattr(value, name)) for name in given}
    if isinstance(value, StrEnum):
        return value.value
    return [_convert_to_yaml_data(item) for item in value] if isinstance(value, tuple) else value


def _get_default(field: Field[object]) -> object:
    return field.default if field.default_factory is MISSING else field.default_factory()


class _Dumper(yaml.SafeDumper):
    """Writes text of several lines as a YAML block."""

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
