description: typing's List, Dict, Optional, Union and the like to list, dict and `|`
goal: Write types with the built-in generics and `|`, not with typing's aliases
guidance: |
  list[int] needs Python 3.9, and `|` between types needs 3.10. In a project that supports an older one, they are
  safe only in annotations under `from __future__ import annotations` that nothing evaluates, as pydantic, FastAPI
  and typer do. Leave the other sites there.
  A quoted type cannot stand beside `|`: quote the whole union. Leave a subscript that is built at run time.
  Remove the imports that are no longer used.
lang: python
patterns:
  - List[$$$TYPES]
  - typing.List[$$$TYPES]
  - Dict[$$$TYPES]
  - typing.Dict[$$$TYPES]
  - Set[$$$TYPES]
  - typing.Set[$$$TYPES]
  - FrozenSet[$$$TYPES]
  - typing.FrozenSet[$$$TYPES]
  - Tuple[$$$TYPES]
  - typing.Tuple[$$$TYPES]
  - Type[$$$TYPES]
  - typing.Type[$$$TYPES]
  - Optional[$$$TYPES]
  - typing.Optional[$$$TYPES]
  - Union[$$$TYPES]
  - typing.Union[$$$TYPES]
paths: ["*.py", "*.pyi"]

# The rules are off in a project that says that it runs on a Python too old for them.
rules:
  - pattern: List[$$$TYPES]
    rewrite: list[$$$TYPES]
    requires: from typing import List
    unless: &before-3-9
      pyproject.toml: &v8 '(requires-python|python_requires|^python) *= *["'']?[>^~]=? *(2|3\.[0-8])\b'
      setup.cfg: *v8
      setup.py: *v8
  - {pattern: 'typing.List[$$$TYPES]', rewrite: 'list[$$$TYPES]', requires: import typing, unless: *before-3-9}
  - {pattern: 'Dict[$$$TYPES]', rewrite: 'dict[$$$TYPES]', requires: from typing import Dict, unless: *before-3-9}
  - {pattern: 'typing.Dict[$$$TYPES]', rewrite: 'dict[$$$TYPES]', requires: import typing, unless: *before-3-9}
  - {pattern: 'Set[$$$TYPES]', rewrite: 'set[$$$TYPES]', requires: from typing import Set, unless: *before-3-9}
  - {pattern: 'typing.Set[$$$TYPES]', rewrite: 'set[$$$TYPES]', requires: import typing, unless: *before-3-9}
  - {pattern: 'FrozenSet[$$$TYPES]', rewrite: 'frozenset[$$$TYPES]', requires: from typing import FrozenSet, unless: *before-3-9}
  - {pattern: 'typing.FrozenSet[$$$TYPES]', rewrite: 'frozenset[$$$TYPES]', requires: import typing, unless: *before-3-9}
  - {pattern: 'Tuple[$$$TYPES]', rewrite: 'tuple[$$$TYPES]', requires: from typing import Tuple, unless: *before-3-9}
  - {pattern: 'typing.Tuple[$$$TYPES]', rewrite: 'tuple[$$$TYPES]', requires: import typing, unless: *before-3-9}
  - {pattern: 'Type[$$$TYPES]', rewrite: 'type[$$$TYPES]', requires: from typing import Type, unless: *before-3-9}
  - {pattern: 'typing.Type[$$$TYPES]', rewrite: 'type[$$$TYPES]', requires: import typing, unless: *before-3-9}
  - pattern: Optional[$A]
    rewrite: $A | None
    requires: from typing import Optional
    unless: &before-3-10
      pyproject.toml: &v9 '(requires-python|python_requires|^python) *= *["'']?[>^~]=? *(2|3\.[0-9])\b'
      setup.cfg: *v9
      setup.py: *v9
  - {pattern: 'typing.Optional[$A]', rewrite: '$A | None', requires: import typing, unless: *before-3-10}
  - {pattern: 'Union[$A, $B]', rewrite: '$A | $B', requires: from typing import Union, unless: *before-3-10}
  - {pattern: 'typing.Union[$A, $B]', rewrite: '$A | $B', requires: import typing, unless: *before-3-10}
  - {pattern: 'Union[$A, $B, $C]', rewrite: '$A | $B | $C', requires: from typing import Union, unless: *before-3-10}
  - {pattern: 'typing.Union[$A, $B, $C]', rewrite: '$A | $B | $C', requires: import typing, unless: *before-3-10}
  - {pattern: 'Union[$A, $B, $C, $D]', rewrite: '$A | $B | $C | $D', requires: from typing import Union, unless: *before-3-10}
  - {pattern: 'typing.Union[$A, $B, $C, $D]', rewrite: '$A | $B | $C | $D', requires: import typing, unless: *before-3-10}

cases:
  - name: nested types, and their imports
    before: |
      from typing import Any, Dict, List, Optional, Union


      def load(names: List[str], limit: Union[int, str]) -> Optional[Dict[str, Any]]: ...
    after: |
      from typing import Any


      def load(names: list[str], limit: int | str) -> dict[str, Any] | None: ...
  - name: through the module
    beside: {pyproject.toml: 'requires-python = ">=3.10"'}
    before: |
      import typing

      pair: typing.Tuple[int, typing.Any]
    after: |
      import typing

      pair: tuple[int, typing.Any]
  - name: a quoted type
    expect: author
    before: |
      from typing import Optional

      parent: Optional["Node"]
    after: |
      parent: "Node | None"
  - name: the project still runs on Python 3.9
    expect: left
    beside: {pyproject.toml: 'requires-python = ">=3.9"'}
    before: |
      from typing import Optional

      Limit = Optional[int]
  - name: a class of the same name
    expect: left
    before: |
      from shapes import List

      items: List[int]
  - name: already migrated
    expect: no-site
    before: "names: list[str] | None"
