"""Everything that uses git. GitPython is imported only here."""

import os

# On import GitPython runs `git version` with our whole environment, keys included, and fails where git is
# missing. These settings give it nothing to run. `IsolatedGit` names git itself, and `locate` checks it.
os.environ["GIT_PYTHON_GIT_EXECUTABLE"] = os.devnull
os.environ["GIT_PYTHON_REFRESH"] = "quiet"
