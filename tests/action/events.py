"""The events, from payloads that GitHub really sent, with what they speak of made real on the fake."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.fakes import github_shapes
from tests.fakes.github_events import open_pull, payload
from tests.panel import module

ACTION = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())
KEY = "a-key-that-is-long-enough-0123456789"
RECIPE = "goal: Call new\nlang: python\npattern: old($A)\nrewrite: new($A)\n"


@dataclass
class Events:
    hub: object

    def pull_request(self, *, fork=False, files=None, **changed):
        event = payload("pull_request", "opened")
        event["pull_request"] |= changed
        if fork:
            event["pull_request"]["head"]["repo"]["full_name"] = "stranger/Hello-World"
        files = files or {"a.py": module("f", "g", bugs="fg")}
        open_pull(self.hub, event, files, fork="stranger" if fork else None)
        return "pull_request", event

    def comment(self, body, *, by="maintainer", on_pull=False, number=None):
        """Whoever writes it, the payload calls them the OWNER."""
        event = payload("issue_comment", "created")
        event["comment"]["body"], event["comment"]["user"]["login"] = body, by
        if on_pull:
            number = number or self.pull_request()[1]["number"]
            event["issue"] |= {
                "number": number,
                "pull_request": {"url": f"{self.hub.api_url}/pulls/{number}"},
            }
        else:
            event["issue"]["number"] = self.hub.open_issue(author=by).number
        return "issue_comment", event

    def review(self, pull, *, by="maintainer", state="changes_requested"):
        event = payload("pull_request_review", "submitted")
        event["review"] |= {"state": state, "user": github_shapes.user(self.hub, by)}
        shown = {"pull_request": github_shapes.pull(self.hub, pull)}
        return "pull_request_review", event | shown | {"repository": github_shapes.repository(self.hub)}

    def failed_ci(self, pull, **changed):
        event, repository = payload("workflow_run", "completed"), github_shapes.repository(self.hub)
        event["workflow_run"] |= {
            **{"name": "CI", "conclusion": "failure", "head_branch": pull.head, "head_sha": pull.head_sha},
            **{"head_repository": repository, "pull_requests": [{"number": pull.number}], **changed},
        }
        return "workflow_run", event | {"repository": repository}

    def dispatch(self, **inputs):
        return "workflow_dispatch", payload("workflow_dispatch") | {"inputs": inputs}

    def schedule(self):
        """It is no webhook, so the collection has no example of it."""
        return "schedule", {"schedule": "23 5 * * 1", "repository": payload("push")["repository"]}
