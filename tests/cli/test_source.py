"""Rules for the source that no linter holds."""

import ast
import inspect
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

import analysis
from docs.write_api import PAGE, api_page
from tests.helpers import ROOT

SOURCES = {
    path.relative_to(ROOT).as_posix(): ast.parse(path.read_text(encoding="utf-8"))
    for package in ("analysis", "webapp")
    for path in sorted((ROOT / package).rglob("*.py"))
}
FUNCTIONS = [name for name in analysis.__all__ if name.islower()]
BROUGHT_BY_USERS = {"rsatoolbox"}  # whoever converts its objects has it


def nodes(*kinds):
    return [(file, node) for file, tree in SOURCES.items() for node in ast.walk(tree) if isinstance(node, kinds)]


def test_the_api_reference_is_that_of_the_docstrings():
    assert PAGE.read_text(encoding="utf-8") == api_page(), "run `make api`"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_documents_each_parameter_and_its_result(name):
    function = getattr(analysis, name)
    parameters, _, result = inspect.getdoc(function).partition("Parameters\n---")[2].partition("Returns\n---")
    heads = " ".join(line.partition(" : ")[0] for line in parameters.splitlines() if not line.startswith(" "))
    signature = inspect.signature(function)
    assert set(signature.parameters) <= set(re.findall(r"\w+", heads))
    assert result or signature.return_annotation in {None, "None"}


def test_every_import_is_declared():
    def plain(name):
        return re.sub(r"[-_.]+", "-", name).lower()

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = [*project["dependencies"], *project["optional-dependencies"]["hyperface"]]
    declared = {plain(re.match(r"[\w.-]+", requirement)[0]) for requirement in required} | BROUGHT_BY_USERS
    imported = {alias.name for _, node in nodes(ast.Import) for alias in node.names}
    imported |= {node.module for _, node in nodes(ast.ImportFrom)}
    outside = {name.partition(".")[0] for name in imported} - {*sys.stdlib_module_names, "analysis", "webapp"}
    distributions = packages_distributions()
    assert [name for name in sorted(outside) if declared.isdisjoint(map(plain, distributions[name]))] == []


def test_no_module_of_ours_is_imported_by_a_string():
    """The layers hold only for imports that the linter can see. A kind of task or answer is found in its own folder."""
    calls = [(file, ast.unparse(node)) for file, node in nodes(ast.Call) if "import_module" in ast.unparse(node.func)]
    assert [(file, call) for file, call in calls if "__name__" not in call and "__package__" not in call] == []
