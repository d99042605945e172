#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# unit.sh for a few minutes, and with other inputs.
UNIT_SEED=${UNIT_SEED:-1000} UNIT_SCALE=${UNIT_SCALE:-20} exec "$(dirname "$0")/unit.sh"
