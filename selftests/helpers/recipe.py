#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""recipe.py PAGE [HEADING]: print the manual's commands that have a prompt.

Each gives three fields that end with NUL: node, command and shown output.
"""

import re
import sys
from pathlib import Path

text = Path(sys.argv[1]).read_text()
if len(sys.argv) > 2:
    parts = re.split(r"^(.+)\n=+\n", text, flags=re.MULTILINE)
    text = parts[parts.index(sys.argv[2]) + 1]

STEP = re.compile(r"""
    ^\ {4}(node\d|each)\#\ (
        (?:.*\\\n)*                                 # continued lines
        (?:.*<<END\n(?:.*\n)*?\ {4}END\n|.*\n))     # a here-document, or not
    ((?:\ {4}(?!(?:node\d|each)\#).*\n)*)
    """, re.MULTILINE | re.VERBOSE)
for node, command, shown in STEP.findall(text):
    command = re.sub(r"^ {4}", "", command, flags=re.MULTILINE)
    print(node, command, shown, sep="\0", end="\0")
