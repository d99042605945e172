#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The parts of the harness that need no node: the options of 'cluster up', and
# that the runner and base.sh let no kind of failure pass.
# shellcheck disable=SC2016

# shellcheck source=selftests/lib/base.sh
. "$(dirname "$0")/../lib/base.sh"
NODES=()

# refused PATTERN OPTION...
refused()
{
	SMARTIO_CLUSTER=$SCRATCH/cluster assert_error 2 "$1" cluster up "${@:2}"
	test ! -e "$SCRATCH/cluster"
}

bad_options()
{
	refused "'newest' is not one of stock, debug, 7.2, latest" --kernel node1:newest
	refused "'riscv' is not one of x86, arm64" --arch node1:riscv
	refused "x86 has no kernel '64k'" --arch node1:arm64 --kernel 64k
	refused "node1 is arm64, which has no IOMMU 'amd'" --arch node1:arm64 --iommu amd
	refused "node0 is x86, which has no IOMMU 'smmu'" --iommu smmu
	refused "part of an x86 CPU, and node1 has none" --arch node1:arm64 --ntb intel
	refused "a Debian root is x86's" --arch arm64 --root debian
	refused "node7" --iommu node7:amd
	refused "node2" --switch node2
	refused "boots Debian's kernel" --root debian --kernel debug
	refused "not a number from 2 to 8" --nodes 1
	refused "not a size" --memory lots
	refused "not between" --memory 1K
	refused "power of two" --window 3G
	refused "unknown device kind 'floppy'" --device node0:floppy
	refused "unknown node 'node2'" --device node2:nvme
	refused "lacks a node" --device nvme
}

# verdict SUMMARY STATUS PROGRAM_TEXT [RUN_ARGUMENT...]
verdict()
{
	local output status=0

	printf '#!/bin/bash\n. %q\n%s\n%s\n' "$SELFTESTS/lib/base.sh" "${MARK-all_main}" "$3" \
		>"$SCRATCH/case.sh"
	chmod +x "$SCRATCH/case.sh"
	printf '%s\n' "quick | test | ${OPTIONS--} | case.sh" \
		"slow | test-all | ${OPTIONS--} | case.sh" >"$SCRATCH/table"
	output=$("$SELFTESTS/run" --table "$SCRATCH/table" "${@:4}") || status=$?
	echo "$output"
	assert_eq "${output##*$'\n'}, status $status" "$1, status $2"
}

selection()
{
	local passes='check a true; finish'

	verdict "2 passed, 0 failed" 0 "$passes" --tier test-all
	verdict "1 passed, 0 failed" 0 "$passes" slow
	verdict "1 passed, 0 failed" 0 "$passes" case
	assert_error 2 "is called typo" "$SELFTESTS/run" typo
}

choice_of_cases()
{
	local cases='always check a true
		main check b true
		check c false; finish'

	MARK='' verdict "2 passed, 0 failed" 0 "$cases"
	MARK='' verdict "2 passed, 1 failed" 1 "$cases" case
	MARK='' verdict "1 passed, 1 failed" 1 "$cases" case --case '^c$'
	MARK='' verdict "1 passed, 1 failed" 1 "$cases" case --case typo
}

# The second program ends the runner the first time.
resumption()
{
	local -a all=(--tier test-all --journal "$SCRATCH/journal")
	local cases="echo >>$SCRATCH/runs"'
		(($(wc -l <"'$SCRATCH'/runs") != 2)) || { kill $PPID; sleep 100; }
		check a true; finish'

	verdict "1 passed, 1 failed" 1 "$cases" "${all[@]}"
	verdict "2 passed, 0 failed" 0 "$cases" "${all[@]}"
	assert_eq "$(wc -l <"$SCRATCH/runs")" 3
	verdict "2 passed, 0 failed" 0 "$cases" "${all[@]}"
	assert_eq "$(wc -l <"$SCRATCH/runs")" 5

	echo '{"other files": {"quick/case": {"passed": 7}}}' >"$SCRATCH/journal"
	verdict "2 passed, 0 failed" 0 "$cases" "${all[@]}"
}

assertions()
{
	verdict "0 passed, 7 failed" 1 'check a not true; check b not no-such-program
		check c assert_eq 1 2; check d assert_match a b
		check e assert_error 1 "" true; check f assert_error 1 text false
		check g wait_for 1 false; finish'
}

# A stand-in for ssh shows what the hosts would have been asked.
over_ssh()
{
	mkdir "$SCRATCH/bin"
	printf '#!/bin/sh\necho "$@"\n' >"$SCRATCH/bin/ssh"
	chmod +x "$SCRATCH/bin/ssh"
	PATH=$SCRATCH/bin:$PATH OPTIONS=--exact verdict "1 passed, 0 failed" 0 \
		'check a assert_match "$(on "$BORROWER" ls "$DEVICE")" "root.* b ls 05:00.0$"
		NODES=(); finish' --tier test-all --ssh a b 05:00.0
}

all_main
check "bad options of up are refused" bad_options
check "a pass is a pass" verdict "1 passed, 0 failed" 0 'check a true; finish'
check "a failure in mid-case fails" verdict "1 passed, 1 failed" 1 \
	'case_a() { false; true; }; check a case_a; check b true; finish'
check "a missing plan fails" verdict "1 passed, 1 failed" 1 'check a true'
check "a wrong plan fails" verdict "1 passed, 1 failed" 1 'check a true; echo 1..2'
check "a crash after the plan fails" verdict "1 passed, 1 failed" 1 \
	'check a true; echo 1..1; kill $$'
check "a hang fails" verdict "0 passed, 1 failed" 1 \
	'rmdir "$SCRATCH"; sleep 100' --timeout 1
check "a skipped case is no pass" verdict "1 passed, 0 failed, 1 skipped" 0 \
	'check a skip why; check b true; finish'
check "skips alone are no success" verdict "0 passed, 0 failed, 1 skipped" 1 \
	'skip_all why'
check "each assertion can fail" assertions
check "tiers and names select programs" selection
check "marks and --case select cases" choice_of_cases
check "an interrupted run goes on, unless a file has changed" resumption
check "real hosts are reached by ssh" over_ssh
finish
