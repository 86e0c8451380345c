"""The environment and settings of every git process that we start."""

import os

from bot.core.secrets import clean_environment

# How the user's git finds its configuration, its signing key and its remotes.
_PASSED = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CEILING_DIRECTORIES", "GIT_SSH", "SSH_AUTH_SOCK")

_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "",  # Before 2.36, git takes "false" for the name of a program to run.
    "core.fsync": "loose-object,reference",  # The journal refers to these, so they must survive a power cut.
    "core.quotePath": "false",
    "core.safecrlf": "false",
    # These would write files of their own beside the user's index, or hide part of ours.
    "core.splitIndex": "false",
    "core.untrackedCache": "false",
    "core.sparseCheckout": "false",
    "index.sparse": "false",
    "color.ui": "false",
    "diff.suppressBlankEmpty": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.recurse": "false",
    "log.showSignature": "false",
    "i18n.commitEncoding": "UTF-8",
    "i18n.logOutputEncoding": "UTF-8",
}
OPTIONS = ("--no-pager", *(word for key, value in _SETTINGS.items() for word in ("-c", f"{key}={value}")))


def git_environment() -> dict[str, str]:
    """Build git's environment, without secrets or the variables, such as GIT_DIR, that a hook inherits."""
    return clean_environment(name for name in os.environ if name.startswith(_PASSED)) | {
        "LC_ALL": "C",
        "GIT_LITERAL_PATHSPECS": "1",
        "GIT_NO_REPLACE_OBJECTS": "1",
        "GIT_OPTIONAL_LOCKS": "0",  # or `git status` rewrites the user's index
        "GIT_TERMINAL_PROMPT": "0",
    }
