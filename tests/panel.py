"""Scripted finders and verifiers. Finders report each line that ends in `# BUG`, if they are shown it."""

import re
from dataclasses import dataclass

from tests import crew
from tests.fakes.model import output


def module(*names, bugs=()):
    """Functions far enough apart to be in different hunks."""
    functions = (
        f"def {name}(x):\n    return {f'x / {name}_zero  # BUG' if name in bugs else 'x'}\n" + "\n" * 8
        for name in names
    )
    return "".join(functions)


def claim(path, quote, **more):
    about = {"line": 1, "severity": "high", "category": "correctness", "title": "Divides by zero"}
    return {"path": path, "quote": quote, "body": "Any call raises.", **about, **more}


def claims(*given):
    return lambda _: output({"findings": list(given)})


def marked(request, **more):
    files = re.findall(r'<file path="(.*?)".*?>\n(.*?)</file>', request.prompt, re.DOTALL)
    added = r"\+" if "under review" in request.prompt else ""
    found = [
        claim(path, quote, line=int(line), **more)
        for path, text in files
        for line, quote in re.findall(rf"(?m)^(\d+){added}\t(.*# BUG)$", text)
    ]
    return output({"findings": found})


def verdict(refuted, **more):
    return lambda _: output({"refuted": refuted, "reason": "I looked.", **more})


def mended(request):
    quote, now = re.search(r"It quoted:\n(.*)\n</claim>(.*)", request.prompt, re.DOTALL).groups()
    return verdict(quote not in now)(request)


def role_of(request):
    properties = (request.schema or {}).get("properties", {})
    if "command" in properties or "confirmed" in properties:
        return "prover" if "command" in properties else "proof_verifier"
    if "refuted" in properties:
        return "rechecker" if "confirmed earlier" in request.prompt else "verifier"
    return "finder" if "findings" in properties else crew.role_of(request)


@dataclass
class Panel(crew.Crew):
    finder: object = marked
    verifier: object = None
    rechecker: object = mended
    prover: object = None
    proof_verifier: object = None

    def __call__(self, request):
        return (getattr(self, role_of(request)) or verdict(False))(request)


def asked(model, role):
    return [request for request in model.requests if role_of(request) == role]


def places(result, key="findings"):
    return [f"{finding['path']}:{finding['line']}" for finding in result[key]]
