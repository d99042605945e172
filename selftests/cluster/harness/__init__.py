# SPDX-License-Identifier: GPL-2.0
"""The implementation of the cluster command."""
