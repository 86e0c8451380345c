import ast
import re

from tests.docs.pages import ROOT


def test_every_message_that_the_page_quotes_is_in_the_source():
    quoted = re.findall(r"(?m)^### `(.*)`$", (ROOT / "docs/troubleshooting.md").read_text())
    nodes = (node for path in ROOT.glob("bot/**/*.py") for node in ast.walk(ast.parse(path.read_text())))
    texts = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))

    assert len(quoted) > 10
    assert [message for message in quoted if message not in texts] == []
