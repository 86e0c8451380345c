"""A change to a project's dependencies, and what is known of a package that it adds."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class DependencyChange:
    """A package to add, to move to another version, or to remove."""

    name: str
    """Its name in the project's own registry."""
    version: str = ""
    """A version or a range, as the manifest writes it."""
    remove: bool = False
    """Remove it from the manifest."""
    dev: bool = False
    """Only development and tests need it. A package that is already listed stays where it is."""
    manifest: str = ""
    """The manifest's path. By default, those that list the package, or else the one at the top."""

    def __str__(self) -> str:
        change = f"remove {self.name}" if self.remove else f"{self.name} {self.version}"
        return f"{change} in {self.manifest}" if self.manifest else change


@dataclass(frozen=True)
class NewPackage:
    """A package that a change adds to a manifest, with what its registry says of it."""

    name: str
    version: str
    manifest: str
    published: date | None = None
    """The day of its first release. None if the registry did not say."""
    repository: str = ""

    def describe_age(self) -> str:
        if self.published is None:
            return "age unknown"
        days = (date.today() - self.published).days
        age = f"{days // 365} years" if days >= 730 else "1 day" if days == 1 else f"{days} days"
        return f"first published {self.published}, {age} ago"

    def __str__(self) -> str:
        repository = f"repository {self.repository}" if self.repository else "repository unknown"
        return (
            f"{f'{self.name} {self.version}'.strip()} in {self.manifest}: {self.describe_age()}; {repository}"
        )
