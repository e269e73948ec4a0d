"""import-linter sees another package only as a whole, so it cannot tell Airflow's public modules from the rest."""

import ast
import re

from tests.support.folders import CHECKOUT

PUBLIC = re.compile(r"airflow\.(sdk(\.exceptions|\.plugins_manager)?|triggers\.base|providers\..+)")


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or ""


def test_only_compat_imports_airflows_private_modules():
    files = [*CHECKOUT.glob("dags/*.py"), *CHECKOUT.glob("plugins/**/*.py")]
    private = [
        f"{file}: {module}"
        for file in files
        for module in imported_by(file)
        if module.partition(".")[0] in ("airflow", "cadwyn") and not PUBLIC.fullmatch(module)
        if file.parent.name != "compat"
    ]
    assert files
    assert private == []
