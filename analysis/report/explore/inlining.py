"""Put a view's data, styles and scripts inside the page, which then needs no other file."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from markupsafe import Markup

FOLDER = Path(__file__).parent
IMPORT = re.compile(r'^import \{[^}]*\} from "(\.[^"]+)";\n', re.MULTILINE)


def inline(name: str, data: Mapping[str, object], script: str, *, styles: Sequence[str] = ()) -> Markup:
    """Return the elements that hold one view's data, styles and script.

    Parameters
    ----------
    name : str
        The script gets the data from `readData(name)`.
    data : mapping
        Anything that JSON can hold, so no NaN. It may hold users' text, and the results of `pack` and `pack_rounded`.
    script : str
        An ES module under this folder. The modules that it imports, by `import { name } from "./file.js"`, are joined
        to it, so no two of them may declare the same name at their top level.
    styles : sequence of str
        Style sheets under this folder.

    Returns
    -------
    Markup
    """
    # With no "<" left, nothing that a user wrote can end the element or open a comment.
    text = json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    css = "\n".join((FOLDER / style).read_text(encoding="utf-8") for style in styles)
    return Markup('<style>{}</style>\n<script type="application/json" id="{}-data">{}</script>\n{}').format(
        Markup(css), name, Markup(text), Markup(f'<script type="module">{_joined(FOLDER / script, set())}</script>')
    )


def _joined(module: Path, included: set[Path]) -> str:
    """Return a module's source with that of its imports in their place, each once."""
    if module.resolve() in included:
        return ""
    included.add(module.resolve())
    return IMPORT.sub(lambda match: _joined(module.parent / match[1], included), module.read_text(encoding="utf-8"))
