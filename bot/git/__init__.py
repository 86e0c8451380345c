"""Everything that uses git. GitPython is imported only here."""

import os

# By default, importing GitPython fails where git is missing. `locate` reports that with a clear message.
os.environ["GIT_PYTHON_REFRESH"] = "quiet"
