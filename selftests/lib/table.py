# SPDX-License-Identifier: GPL-2.0
"""The table of suites, and choosing from it. Its head describes the format."""

import dataclasses
import re
import shlex
import string
from pathlib import Path

TIERS = ["test", "test-all"]


@dataclasses.dataclass
class Program:
    path: Path
    only_main: bool = False

    def has_main(self) -> bool:
        return bool(re.search(r"^\s*(always |all_)?main\b",
                              self.path.read_text(), re.MULTILINE))


@dataclasses.dataclass
class Suite:
    name: str
    tier: str
    options: list[str] | None   # for 'cluster up'; None if it needs no nodes
    programs: list[Program]

    def title(self, program: Program) -> str:
        return f"{self.name}/{program.path.stem}"


def read(path: Path) -> list[Suite]:
    suites = []
    texts: dict[str, str] = {}
    for line in path.read_text().replace("\\\n", " ").splitlines():
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        try:
            line = string.Template(line).substitute(texts)
        except KeyError as error:
            raise ValueError(f"{path}: {error} is not defined") from None
        if found := re.match(r"(\w+) = (.*)", line):
            texts[found[1]] = found[2]
            continue
        cells = [cell.strip() for cell in line.split("|")]
        if len(cells) != 4 or cells[1] not in TIERS or not cells[3]:
            raise ValueError(f"{path}: not 'name | tier | cluster options | "
                             f"programs': {line}")
        name, tier, options, programs = cells
        suites.append(Suite(
            name, tier, None if options == "-" else shlex.split(options),
            [Program(path.parent / each.removesuffix(":main"),
                     each.endswith(":main")) for each in programs.split()]))
    return suites


def _having(suites: list[Suite], titles: set[str]) -> list[Suite]:
    narrowed = (dataclasses.replace(suite, programs=[
        each for each in suite.programs if suite.title(each) in titles])
        for suite in suites)
    return [suite for suite in narrowed if suite.programs]


def without(suites: list[Suite], titles: set[str]) -> list[Suite]:
    return _having(suites, {suite.title(each) for suite in suites
                            for each in suite.programs} - titles)


def main_cases(suites: list[Suite]) -> list[Suite]:
    return _having(
        [dataclasses.replace(suite, programs=[Program(each.path, True)
                                              for each in suite.programs])
         for suite in suites],
        {suite.title(each) for suite in suites for each in suite.programs
         if each.has_main()})


def named(suites: list[Suite], names: list[str]) -> list[Suite]:
    """A program's name stands for it in the first suite that has it."""
    rows = [(suite, each) for suite in suites for each in suite.programs]
    titles = set()
    for name in names:
        found = [suite.title(each) for suite, each in rows
                 if name in (suite.name, suite.title(each))]
        found = found or [suite.title(each) for suite, each in rows
                          if Path(name).stem == each.path.stem][:1]
        if not found:
            raise ValueError(f"no suite and no program is called {name}")
        titles.update(found)
    return _having(suites, titles)
