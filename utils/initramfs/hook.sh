#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# For dracut, before udev starts.
smartio-early-claim
