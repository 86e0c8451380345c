"""A scripted model that carries out real migrations, from nothing but what each request holds.

    with ModelServer(Crew(ASSERT_EQUAL)) as model: ...

Its author edits by its own code, never by wf-bot's rules. Its reviewer approves everything, and its learner
and planner give fixed answers, so it measures the machinery and the bytes sent, and no model's judgement.
"""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass

from tests.crew import change_ids
from tests.fakes.model_script import call, output, say

SITE = re.compile(r"^- (\S+?:(\d+)[\d:.]*)(?: \(now line (\d+)\))?: (.*)$", re.MULTILINE)
CODE = re.compile(r'<code path="(.*?)">\n(.*?)\n</code>', re.DOTALL)
NUMBERED = re.compile(r"^(\d+)\t(.*)$", re.MULTILINE)
LOOSER_THAN_COMPARISON = (ast.BoolOp, ast.Compare, ast.IfExp, ast.Lambda, ast.NamedExpr)


@dataclass(frozen=True)
class Migration:
    goal: str
    lang: str
    pattern: str
    change: Callable[[str], tuple[str, str] | str]
    """From the code that starts at a site: the old and the new text, or the reason to leave it."""
    rules: tuple[dict, ...] = ()
    """What the learner proposes."""
    imports: Callable[[str], list[tuple[str, str]]] = lambda code: []
    """From the code shown: the other edits that a changed file needs."""

    @property
    def arguments(self):
        return ["migrate", self.goal, "--pattern", self.pattern, "--lang", self.lang]


def role_of(request):
    keys = {
        "verdicts": "reviewer",
        "left": "author",
        "rules": "learner",
        "clues": "planner",
        "decisions": "planner",
    }
    properties = (request.schema or {}).get("properties", {})
    return next((role for key, role in keys.items() if key in properties), "other")


@dataclass
class Crew:
    """An answer for ModelServer."""

    migration: Migration

    def __call__(self, request):
        return getattr(self, role_of(request))(request)

    def author(self, request):
        edits, left = {}, []
        for path, excerpt in CODE.findall(request.prompt):
            lines = {int(number): text for number, text in NUMBERED.findall(excerpt)}
            before = len(edits)
            for site, line, now, text in SITE.findall(request.prompt):
                if not site.startswith(f"{path}:"):
                    continue
                made = self.migration.change(_from_site(lines, int(now or line), text))
                if isinstance(made, str):
                    left.append({"site": site, "reason": made})
                else:
                    edits[path, *made] = None
            for pair in self.migration.imports("\n".join(lines.values())) if len(edits) > before else ():
                edits[path, *pair] = None
        calls = [call("edit", file_path=p, old_string=a, new_string=b, replace_all=True) for p, a, b in edits]
        return [*calls, output({"summary": "Migrated.", "left": left})]

    def reviewer(self, request):
        ids = change_ids(request)
        reason = "Each edit does what the goal asks and keeps the behaviour."
        return output({"verdicts": [{"change": each, "reason": reason, "approved": True} for each in ids]})

    def learner(self, request):
        return output({"rules": list(self.migration.rules)})

    def planner(self, request):
        return output({"langs": [self.migration.lang], "patterns": [self.migration.pattern], "clues": ""})

    def other(self, request):
        return say("The reviewers approved every change and raised nothing.")


def _from_site(lines, line, listed):
    """The code from a site's start to the end of the lines shown with it."""
    rows = []
    while line + len(rows) in lines:
        rows.append(lines[line + len(rows)])
    code = "\n".join(rows)
    words = listed.partition(" | ")[0].removesuffix("…").split()
    return code[re.search(r"\s+".join(map(re.escape, words)), code).start() :]


def _first_call(code):
    for end in (found.end() for found in re.finditer(r"\)", code)):
        try:
            return code[:end], ast.parse(code[:end], mode="eval").body
        except SyntaxError:
            continue
    raise ValueError(f"the request does not show the whole of {code[:80]!r}")


def plain_assert(code):
    old, parsed = _first_call(code)
    values = [*parsed.args, *(keyword.value for keyword in parsed.keywords)]
    if len(values) not in (2, 3) or any(isinstance(value, ast.Starred) for value in values):
        return "Its arguments are spread."
    first, second, *message = (_operand(old, value) for value in values)
    comments = re.findall(r"  # .*", old)
    kept = "".join(comment for comment in comments if comment not in "".join([first, second, *message]))
    return old, ", ".join([f"assert {first} == {second}", *message]) + kept


def assert_edits(text):
    """A whole file's edits, as the author makes them: each replaces every occurrence."""
    starts = (found.end() for found in re.finditer(r"^ *(?=self\.assertEqual\()", text, re.MULTILINE))
    return [made for made in dict.fromkeys(plain_assert(text[start:]) for start in starts) if len(made) == 2]


def _operand(source, node):
    text = ast.get_source_segment(source, node)
    loose = isinstance(node, LOOSER_THAN_COMPARISON) or isinstance(getattr(node, "op", None), ast.Not)
    try:
        ast.parse(text, mode="eval")
    except SyntaxError:  # It needed the call's parentheses to span lines.
        loose = True
    return f"({text})" if loose else text


def renaming(old, new):
    """A `change` that replaces the start of each site that begins with `old`, and leaves the others."""
    return lambda code: (old, new) if code.startswith(old) else f"It is not {old.rstrip('(')}."


ASSERT_EQUAL = Migration(
    "Use plain assert statements instead of assertEqual",
    "python",
    "self.assertEqual($$$A)",
    plain_assert,
    ({"pattern": "self.assertEqual($A, $B)", "rewrite": "assert $A == $B"},),
)
RENAME = Migration(
    "Call new", "python", "old($A)", renaming("old(", "new("), ({"pattern": "old($A)", "rewrite": "new($A)"},)
)
