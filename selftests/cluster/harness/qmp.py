# SPDX-License-Identifier: GPL-2.0
"""Send one command to a node's QEMU monitor."""

import json
from typing import Any

from . import state
from .errors import Failure

TIMEOUT_SECONDS = 60


def request(node: str, message: dict[str, Any]) -> Any:
    """Return the command's result."""
    with state.connect(node, "qmp") as connection:
        connection.settimeout(TIMEOUT_SECONDS)
        try:
            for each in ({"execute": "qmp_capabilities"}, message):
                connection.sendall(json.dumps(each).encode() + b"\n")
            replies = (reply for reply in
                       map(json.loads, connection.makefile("rb"))
                       if "return" in reply or "error" in reply)
            next(replies)
            reply = next(replies)
        except (OSError, StopIteration):
            raise Failure(f"the QEMU of {node} did not answer; see "
                          f"{state.file(node, 'log')}") from None
    if "error" in reply:
        raise Failure(f"{node}: {reply['error']['desc']}")
    return reply["return"]


def set_property(node: str, path: str, name: str, value: bool) -> None:
    request(node, {"execute": "qom-set", "arguments": {
        "path": path, "property": name, "value": value}})
