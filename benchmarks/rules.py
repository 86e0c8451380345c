"""python -m benchmarks.rules: one rule on a repository of your choice, beside ast-grep."""

import tempfile
from pathlib import Path

import click

from benchmarks import rows
from benchmarks.bench import DEFAULT_CACHE, Bench
from benchmarks.cases.sweeps import beside_ast_grep
from bot.core.data.recipes import Rule
from tests.fakes.model import ModelServer


@click.command()
@click.argument("repository", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.argument("lang")
@click.argument("pattern")
@click.argument("rewrite")
@click.option("--repeats", type=click.IntRange(min=1), default=1, help="Give the median of this many runs.")
def main(repository: Path, lang: str, pattern: str, rewrite: str, repeats: int) -> None:
    """Rewrite a fresh clone of REPOSITORY with wf-bot and with ast-grep, and print a Markdown table."""
    DEFAULT_CACHE.mkdir(parents=True, exist_ok=True)
    rule, runs = Rule(pattern, rewrite, lang=lang), []
    with tempfile.TemporaryDirectory(prefix="wf-bot-benchmarks-") as scratch, ModelServer() as model:
        bench = Bench(Path(scratch).resolve(), DEFAULT_CACHE, model, scale=1)
        for _ in range(repeats):
            with bench.clone(repository) as project:
                runs.append(list(beside_ast_grep(bench, project, repository.name, rule, target=3)))
    click.echo(rows.tables([rows.median(same) for same in zip(*runs, strict=True)]))


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.rules")
