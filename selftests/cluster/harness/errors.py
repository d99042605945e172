# SPDX-License-Identifier: GPL-2.0
"""Errors that end the command with a message instead of a traceback."""


class Failure(Exception):
    """The command was understood but could not be carried out."""

    status = 1


class Misuse(Failure):
    """The command line is wrong."""

    status = 2
