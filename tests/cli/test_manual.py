"""The page on the commands agrees with them."""

import re
import shlex
from dataclasses import fields
from pathlib import Path

from commands import downslope

from downslope.cli.arguments import COMMANDS
from downslope.cli.parser import flag

PAGE = (Path(__file__).parents[2] / "docs" / "commands.md").read_text("utf-8")


def test_it_names_every_option_and_no_other():
    every = (field for kind in COMMANDS for field in fields(kind))
    options = {flag(field.name) for field in every if field.metadata["section"] != "Arguments"}
    assert set(re.findall(r"--[a-z][a-z0-9-]*", PAGE)) == options | {"--help"}


def test_its_commands_run_and_print_what_it_shows():
    lines = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines()
    quick = (line if " predict " in line else f"{line} --no-report" for line in lines)
    printed = "".join(downslope(*shlex.split(line)[1:]).out for line in quick)
    assert re.search(r"```text\n(#.*?)```", PAGE, re.DOTALL)[1] in printed
