# SPDX-License-Identifier: GPL-2.0
"""The folder that holds a cluster's state.

    config.json         the options of 'up'; present until 'down'
    NODE.lock           held while the node's processes live; holds a PID
    NODE.exec, .qmp     Unix sockets
    NODE.console, .log  the serial console, and QEMU's own messages
    NODE.root.img, .grub        a Debian root's disk and boot loader
    NODE.frozen, A-B.cut        marks
    A-B.ntb, A-B.stats  a link's socket, and its counters from A to B

The further links between two nodes are A-B_1, A-B_2 and so on.
"""

import fcntl
import json
import os
import socket
from pathlib import Path
from typing import Any

from .errors import Failure, Misuse


def folder() -> Path:
    chosen = os.environ.get("SMARTIO_CLUSTER")
    default = Path(__file__).resolve().parents[3] / "build/cluster"
    return Path(chosen).resolve() if chosen else default


def config() -> dict[str, Any]:
    try:
        options: dict[str, Any] = json.loads(
            (folder() / "config.json").read_text())
        return options
    except (FileNotFoundError, NotADirectoryError):
        raise Failure(f"no cluster is up in {folder()}; start one with "
                      "'cluster up', or set SMARTIO_CLUSTER") from None


def names(count: int) -> list[str]:
    return [f"node{index}" for index in range(count)]


def nodes() -> list[str]:
    return names(config()["nodes"])


def check_node(node: str, known: list[str] | None = None) -> str:
    known = known or nodes()
    if node not in known:
        raise Misuse(f"unknown node '{node}'; the nodes are "
                     f"{', '.join(known)}")
    return node


def file(node: str, kind: str) -> Path:
    return folder() / f"{node}.{kind}"


def links() -> range:
    """The numbers of the links between any two nodes."""
    return range(config()["links"])


def numbered(name: str, link: int) -> str:
    return f"{name}_{link}" if link else name


def link_name(one: str, other: str, link: int) -> str:
    return numbered("-".join(sorted((one, other))), link)


def is_running(node: str) -> bool:
    try:
        with open(file(node, "lock")) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def not_running(node: str) -> Failure:
    return Failure(f"{node} is not running; start it with "
                   f"'cluster reboot {node}'")


def short_path(folder_fd: int, name: str) -> str:
    """Name a file within the 108 bytes that a socket's path may take."""
    return f"/proc/self/fd/{folder_fd}/{name}"


def connect(node: str, kind: str) -> socket.socket:
    folder_fd = os.open(folder(), os.O_PATH)
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(short_path(folder_fd, f"{node}.{kind}"))
    except (FileNotFoundError, ConnectionError):
        connection.close()
        raise not_running(node) from None
    finally:
        os.close(folder_fd)
    return connection
