"""What the node's first process is to run, handed to it as a file."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Plan:
    cache: str
    cgroup_name: str
    in_own_scope: bool
    environment: dict[str, str]
    network_setup: list[list[str]]
    daemons: dict[str, list[str]]

    def write(self, file: Path) -> None:
        file.write_text(json.dumps(dataclasses.asdict(self), indent=2))

    @classmethod
    def read(cls, file: Path) -> "Plan":
        return cls(**json.loads(file.read_text()))
