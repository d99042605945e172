#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The barriers on the shared rings, by the kernel's memory model, since QEMU reorders nothing.
# The model knows only CPUs, so each barrier stands as its smp_ counterpart. Its comment names the
# file, the function and the text that it stands for.

# shellcheck source=selftests/lib/base.sh
. "$(dirname "$0")/../lib/base.sh"
NODES=()

# outcome LITMUS: whether the bad outcome can happen.
outcome()
{
	(cd "$MODEL" && "$HERD/usr/bin/herd7" -set-libdir "$HERD"/usr/share/herdtools7/herd \
		-conf linux-kernel.cfg "$1") | awk '$1 == "Observation" { print $3 }'
}

barriers_hold()
{
	local line file function text barriers=0

	assert_eq "$(outcome "$1")" Never
	while read -r line _ _ file function text; do
		sed -n "/^[a-z].*[ *]$function(/,/^}/p" "$SELFTESTS/../kernel/$file" | grep -F "$text" ||
			fail "$function() in $file lacks $text"
		sed "${line%:}d" "$1" >"$SCRATCH/weaker.litmus"
		assert_eq "$(outcome "$SCRATCH/weaker.litmus")" Sometimes
		barriers=$((barriers + 1))
	done < <(grep -n ' // ' "$1")
	((barriers))
}

HERD=$(cluster path herd) && MODEL=$(cluster path source)/tools/memory-model || exit
for litmus in "$SELFTESTS"/unit/litmus/*.litmus; do
	check "$(basename "$litmus" .litmus): each barrier is needed, and they suffice" \
		barriers_hold "$litmus"
done
finish
