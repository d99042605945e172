#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The README's commands work in its order, and print what it shows.

# shellcheck source=selftests/lib/cli.sh
. "$(dirname "$0")/../lib/cli.sh"

require_emulated

# One line for each command: its node, its text and the output that is shown, with tabs between.
examples()
{
	awk '
		/^    node[0-9]# / { printf "%s%s\t%s\t", (count++ ? "\n" : ""), substr($1, 1, 5), substr($0, 12)
				     within = 1; next }
		within && /^    / { printf "%s ", $0; next }
		{ within = 0 }
		END { print "" }' "$SELFTESTS/../README.rst"
}

run_as_shown()
{
	local node command shown output count=0

	undo "$LENDER" "smartio-lend stop $DEVICE --force"
	while IFS=$'\t' read -r node command shown; do
		echo "$node# $command"
		output=$(on "$node" "$command")
		[[ -z $shown ]] || assert_eq "$(xargs <<<"$output")" "$(xargs <<<"$shown")"
		count=$((count + 1))
	done < <(examples)
	((count >= 10))
}

all_main
scenario "the README's examples run as shown" run_as_shown
finish
