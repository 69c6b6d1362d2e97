"""Print pip constraints that pin each dependency, and those of the tests, to its lower bound."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in [*project["dependencies"], *project["optional-dependencies"]["test"]]:
    if ">=" in requirement:
        print(requirement.replace(">=", "=="))
