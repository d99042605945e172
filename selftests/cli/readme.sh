#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The README's commands work in its order, and print what it shows.

# shellcheck source=selftests/lib/cli.sh
. "$(dirname "$0")/../lib/cli.sh"
# shellcheck source=selftests/lib/recipe.sh
. "$SELFTESTS/lib/recipe.sh"

require_emulated

run_as_shown()
{
	undo "$LENDER" "smartio-lend stop $DEVICE --force"
	recipe ../../README.rst
}

all_main
scenario "the README's examples run as shown" run_as_shown
finish
