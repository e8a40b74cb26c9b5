"""Write api.md from the docstrings of the public names. `make api` runs this, and a test keeps the page current."""

import inspect
import re
from pathlib import Path

import analysis

PAGE = Path(__file__).with_name("api.md")
OPENING = """# API reference

These are the names that `analysis` exports, with their docstrings. [From Python](python.md) shows them at work.
"""
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}$", re.MULTILINE)


def _signature(function: object) -> str:
    """The docstring has the types, so the signature leaves them out."""
    signature = inspect.signature(function)  # type: ignore[arg-type]
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    parameters = [parameter for parameter in parameters if parameter.name != "self"]
    return str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def _entries(body: str) -> str:
    """Turn a section's `name : type` lines, each with its indented text, into a list."""
    entries = []
    for entry in re.split(r"\n(?=\S)", body.strip()):
        head, _, text = entry.partition("\n")
        name, _, kind = head.partition(" : ")
        line = f"- `{name}` ({kind})" if kind else f"- `{name}`"
        entries.append(f"{line}: {' '.join(text.split())}" if text.strip() else line)
    return "\n".join(entries)


def _markdown(docstring: str) -> str:
    summary, *rest = SECTION.split(docstring)
    sections = [f"{title}:\n\n{_entries(body)}" for title, body in zip(rest[::2], rest[1::2], strict=True)]
    return "\n\n".join([summary.strip(), *sections])


def _entry(heading: str, name: str, value: object, called: bool) -> str:
    call = f"`{name}{_signature(value)}`\n\n" if called else ""
    return f"{heading} {name}\n\n{call}{_markdown(inspect.getdoc(value) or '')}\n"


def api_page() -> str:
    """Return the text of the page."""
    parts = [OPENING]
    for name in sorted(analysis.__all__, key=str.lower):
        value = getattr(analysis, name)
        parts.append(_entry("##", name, value, called=name not in {"Results", "UserError"}))
        for member, method in vars(value).items() if inspect.isclass(value) else ():
            if inspect.isfunction(method) and not member.startswith("_"):
                parts.append(_entry("###", f"{name}.{member}", method, called=True))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(api_page(), encoding="utf-8")
