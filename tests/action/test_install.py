"""The Action's pinned packages. `.ci/run` also installs them as the Action does."""

import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PINS = (ROOT / "scripts/pins.txt").read_text()


def test_the_pins_satisfy_every_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    pinned = re.findall(r"(?m)^([\w.-]+)==(\S+)", PINS)
    unmet = [
        str(wanted)
        for wanted in map(Requirement, project["dependencies"] + extras)
        if wanted.name != project["name"]
        and not any(name == canonicalize_name(wanted.name) and at in wanted.specifier for name, at in pinned)
    ]
    assert not unmet, "Run scripts/pin"


def test_each_pin_has_hashes_and_names_no_registry():
    entries = [line for line in PINS.replace("\\\n", "").splitlines() if not line.startswith("#")]
    assert entries and all(re.fullmatch(r"[\w.-]+==.*( +--hash=sha256:\w{64})+", line) for line in entries)
    assert "://" not in PINS
