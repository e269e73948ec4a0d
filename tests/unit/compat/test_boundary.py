"""import-linter sees another package only as a whole, so it cannot tell Airflow's public modules from the rest."""

import ast
import re

from tests.support.folders import CHECKOUT

PUBLIC = re.compile(r"airflow\.(sdk(\.exceptions|\.plugins_manager)?|triggers\.base)")
BUNDLE = "airflow.dag_processing.bundles.local.LocalDagBundle"  # Airflow's documentation gives it as a setting.


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or ""
        elif isinstance(node, ast.Constant) and re.fullmatch(r"airflow(\.\w+){2,}", str(node.value)):
            yield node.value  # For importlib.


def test_only_compat_imports_airflows_private_modules():
    files = [*CHECKOUT.glob("dags/*.py"), *CHECKOUT.glob("plugins/**/*.py")]
    private = [
        f"{file}: {module}"
        for file in files
        for module in imported_by(file)
        if module.partition(".")[0] in ("airflow", "cadwyn") and not PUBLIC.fullmatch(module)
        if file.parent.name != "compat" and module != BUNDLE
    ]
    assert files
    assert private == []
