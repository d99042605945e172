# SPDX-License-Identifier: GPL-2.0
"""The emulated nodes, for tests in Python. Each runs node_agent.py."""

import json
import select
import subprocess
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
CLUSTER = HERE.parent / "cluster/cluster"


class Refused(Exception):
    """libsmartio has returned an error."""


class Node:
    """node.f(...) calls the agent's function f."""

    def __init__(self, name):
        self.name = name
        self.connect()

    def connect(self):
        self.agent = subprocess.Popen(
            [CLUSTER, "exec", "--stdin", self.name,
             f"python3 -S {HERE}/node_agent.py serve"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __getattr__(self, function):
        def call(*arguments):
            print(json.dumps([function, *arguments]), file=self.agent.stdin,
                  flush=True)
            assert select.select([self.agent.stdout], [], [], 180)[0], \
                f"{self.name} hangs in {function}{arguments}"
            error, result = json.loads(self.agent.stdout.readline())
            if error is not None:
                raise Refused(error)
            return result
        return call


def cluster(*words):
    subprocess.run([CLUSTER, *words], check=True, stdout=subprocess.DEVNULL)


def wait_for(what, condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"no {what} within {seconds} s"
        time.sleep(0.05)


def wait_for_resources(before):
    """Until each node has what it had, since loans end in the background."""
    differences = {}

    def same():
        differences.clear()
        for node, then in before.items():
            now = node.resources()
            differences.update({(node.name, key): (then[key], now[key])
                                for key in then if now[key] != then[key]})
        return not differences

    try:
        wait_for("return to the first state", same)
    except AssertionError as error:
        raise AssertionError(f"{error}: {differences}") from None
