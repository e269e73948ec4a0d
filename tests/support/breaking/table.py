"""Every run that breaks a platform: the `RUNS` of each `*_cases.py` in this folder."""

import importlib
from pathlib import Path

_MODULES = sorted(file.stem for file in Path(__file__).parent.glob("*_cases.py"))
RUNS = [run for name in _MODULES for run in importlib.import_module(f"{__package__}.{name}").RUNS]
