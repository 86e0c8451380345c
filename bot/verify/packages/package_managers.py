"""The package managers that wf-bot knows, and their commands."""

from dataclasses import dataclass, replace

from bot.verify.packages.dependencies import Ecosystem


@dataclass(frozen=True)
class PackageManager:
    """One package manager. Its commands are shell code that runs in the project's folder."""

    name: str
    ecosystem: Ecosystem
    inputs: tuple[str, ...]
    """The names of its manifests and settings files."""
    install: str
    """Installs what the lock file says, and fails if that does not fit the manifests."""
    lock_file: str = ""
    lock: str = ""
    """Updates the lock file as little as it can, and runs no package's scripts."""
    verify: str = ""
    """Fails as `install` would on a stale lock file, and runs no scripts."""
    header: str = ""
    """Text in the lock file that tells this manager from another with the same file name."""
    also_writes: tuple[str, ...] = ()
    """The other files and folders that locking brings up to date."""
    lock_installs: bool = False
    """It cannot lock without installing too."""

    @property
    def files(self) -> tuple[str, ...]:
        return (*self.inputs, self.lock_file)


NPM = PackageManager(
    "npm",
    Ecosystem.NODE,
    ("package.json", ".npmrc"),
    install="npm ci --no-audit --no-fund",
    lock_file="package-lock.json",
    lock="npm install --package-lock --package-lock-only --ignore-scripts --no-audit --no-fund",
    verify="npm ci --dry-run --ignore-scripts --no-audit --no-fund",
)
PNPM = PackageManager(
    "pnpm",
    Ecosystem.NODE,
    ("package.json", "pnpm-workspace.yaml", ".npmrc", ".pnpmfile.cjs", ".pnpmfile.mjs"),
    install="pnpm install --frozen-lockfile --config.confirmModulesPurge=false",
    lock_file="pnpm-lock.yaml",
    lock="pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
    verify="pnpm install --lockfile-only --frozen-lockfile --ignore-scripts",
)
YARN_CLASSIC = PackageManager(
    "yarn",
    Ecosystem.NODE,
    ("package.json", ".npmrc", ".yarnrc"),
    install="yarn install --frozen-lockfile --non-interactive",
    lock_file="yarn.lock",
    lock="yarn install --ignore-scripts --non-interactive",
    verify="yarn install --frozen-lockfile --ignore-scripts --non-interactive",
    header="yarn lockfile v1",
    lock_installs=True,
)
YARN = PackageManager(
    "yarn",
    Ecosystem.NODE,
    ("package.json", ".yarnrc.yml"),
    install="yarn install --immutable",
    lock_file="yarn.lock",
    lock="yarn install --no-immutable --mode=skip-build",
    verify="yarn install --immutable --mode=skip-build",
    header="__metadata:",
    also_writes=(".pnp.cjs", ".pnp.loader.mjs", ".yarn/cache"),
    lock_installs=True,
)
BUN = PackageManager(
    "bun",
    Ecosystem.NODE,
    ("package.json", ".npmrc", "bunfig.toml"),
    install="bun install --frozen-lockfile",
    lock_file="bun.lock",
    lock="bun install --lockfile-only --ignore-scripts",
    verify="bun install --frozen-lockfile --dry-run --ignore-scripts",
)
UV = PackageManager(
    "uv",
    Ecosystem.PYTHON,
    ("pyproject.toml", "uv.toml"),
    install="uv sync --locked --inexact --all-packages",
    lock_file="uv.lock",
    lock="uv lock --no-build",
    verify="uv lock --locked",
)
POETRY = PackageManager(
    "poetry",
    Ecosystem.PYTHON,
    ("pyproject.toml", "poetry.toml"),
    # With another path, Poetry does not find the user's environment, and makes one in the project.
    install='POETRY_VIRTUALENVS_PATH="$(mktemp -d)" POETRY_VIRTUALENVS_IN_PROJECT=true'
    " poetry install --all-extras --no-interaction",
    lock_file="poetry.lock",
    # Poetry 1 updates every package without this option, and Poetry 2 does not have it.
    lock="poetry lock --no-interaction $(poetry lock --help | grep -o -m1 -e --no-update)",
    verify="poetry check --lock",
)
PIPENV = PackageManager(
    "pipenv",
    Ecosystem.PYTHON,
    ("Pipfile",),
    install="PIPENV_VENV_IN_PROJECT=1 pipenv install --deploy --dev",
    lock_file="Pipfile.lock",
    lock="PIPENV_VENV_IN_PROJECT=1 pipenv lock",
    verify="pipenv verify",
    lock_installs=True,
)
CARGO = PackageManager(
    "cargo",
    Ecosystem.RUST,
    ("Cargo.toml",),
    install="cargo fetch --locked",
    lock_file="Cargo.lock",
    lock="cargo update --workspace",
    verify="cargo update --workspace --locked",
)
GO = PackageManager(
    "go",
    Ecosystem.GO,
    ("go.mod",),
    install="test -f vendor/modules.txt || go mod download",
    lock_file="go.sum",
    lock="go mod tidy",
    verify="if test -f vendor/modules.txt; then go mod vendor; fi && go mod verify",
    also_writes=("go.mod", "vendor"),
)
LOCKING = (
    *(PNPM, YARN_CLASSIC, YARN, BUN, NPM, replace(NPM, lock_file="npm-shrinkwrap.json")),
    *(UV, POETRY, PIPENV, CARGO, GO),
)
"""Where a folder has the lock files of several, the first one installs."""

NPM_UNLOCKED = PackageManager(
    "npm", Ecosystem.NODE, PNPM.inputs, "npm install --no-package-lock --no-audit --no-fund"
)
PNPM_UNLOCKED = PackageManager(
    "pnpm", Ecosystem.NODE, PNPM.inputs, "pnpm install --no-lockfile --config.confirmModulesPurge=false"
)
PIP = PackageManager("pip", Ecosystem.PYTHON, ("pyproject.toml",), '"$python" -m pip install')
