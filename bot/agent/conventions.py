"""What a repository asks of the agents that work in it."""

from pathlib import Path

from bot.core.secrets.redaction import redact_for_model

FILES = ("agents.md", "claude.md", "qwen.md")
MOST_CHARACTERS = 16_000


def conventions(root: Path) -> str:
    """The convention files at `root`, each text once, under its file's name."""
    named = [path for path in root.glob("*") if path.name.lower() in FILES]
    texts: dict[str, str] = {}
    for path in sorted(named, key=lambda path: (path.name.lower(), path.name)):
        # A link is how one text gets several names, but it could also lead to a file of secrets.
        target = path.resolve()
        if target.is_file() and target.suffix.lower() == ".md" and target.is_relative_to(root.resolve()):
            with target.open(encoding="utf-8-sig", errors="replace") as file:
                texts.setdefault(redact_for_model(file.read(2 * MOST_CHARACTERS)).strip(), path.name)
    texts.pop("", None)
    sections, room = [], MOST_CHARACTERS
    for text, name in texts.items():
        rest = f"\n[Cut short. Read {name} for the rest.]" if len(text) > room else ""
        sections.append(f"# {name}\n{text[:room]}{rest}")
        room = max(0, room - len(text))
    return "\n\n".join(sections)
