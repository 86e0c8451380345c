"""Scripted authors and reviewers for one small migration: `old(…)` to `new(…)`."""

import re
import sys
from dataclasses import dataclass

from tests.fakes.model import call, output, say

MIGRATE = ("migrate", "Call new", "--pattern", "old($A)", "--lang", "python")
BRANCH = "wf-bot/call-new/all"
# Fails if any module computes a negative value.
SUITE = f"""{sys.executable} -I -S -B -c "
import glob
for path in glob.glob('**/*.py', recursive=True):
    scope = dict(old=int, new=int)
    exec(open(path).read(), scope)
    assert scope.get('value', 0) >= 0, path + ' is negative'
" """


def modules(*names):
    return {f"{name}.py": "value = old(1)\n" for name in names}


def site_ids(request):
    """The sites that an author is to change, then those that are changed already."""
    listed = re.findall(r"^- (.+?:\d[\d:.]*?)(?: \(now line \d+\))?: ", request.prompt, re.MULTILINE)
    changed = re.findall(r"^<changed>\n(.*?)\n</changed>$", request.prompt, re.MULTILINE | re.DOTALL)
    return list(dict.fromkeys([*listed, *"\n".join(changed).splitlines()]))


def change_ids(request):
    return re.findall(r'^<change id="(.*)">$', request.prompt, re.MULTILINE)


def path_of(request):
    return site_ids(request)[0].partition(":")[0]


def paths_of(request):
    return list(dict.fromkeys(site.partition(":")[0] for site in site_ids(request)))


def role_of(request):
    properties = (request.schema or {}).get("properties", {})
    return "reviewer" if "verdicts" in properties else "author" if "left" in properties else "other"


def done(left=(), **more):
    return output(
        {"summary": "AUTHOR'S VIEW", "left": [{"site": s, "reason": why} for s, why in left], **more}
    )


def edit(path, old, new):
    return call("edit", file_path=path, old_string=old, new_string=new, replace_all=True)


def migrating(request):
    return [*(edit(path, "old(", "new(") for path in paths_of(request)), done()]


def verdicts(request, approved=True, reason="Right."):
    return output(
        {"verdicts": [{"change": c, "approved": approved, "reason": reason} for c in change_ids(request)]}
    )


def rejecting(request, text, reason="Wrong."):
    """Reject each change whose diff holds the text, and approve the others."""
    shown = zip(change_ids(request), request.prompt.split('<change id="')[1:], strict=True)
    answers = [{"change": each, "approved": text not in diff, "reason": reason} for each, diff in shown]
    return output({"verdicts": answers})


@dataclass
class Crew:
    """An answer for the `model` fixture that hands each request to its role."""

    author: object = migrating
    reviewer: object = verdicts
    other: object = lambda request: say("The reviewers found nothing.")

    def __call__(self, request):
        return getattr(self, role_of(request))(request)


def asked(model, role):
    return [request for request in model.requests if role_of(request) == role]


def statuses(result):
    return {f"{site['path']}:{site['line']}": site["status"] for site in result["sites"]}
