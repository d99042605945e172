# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests of the check verb, on top of device.sh.

# shellcheck source=selftests/lib/device.sh
. "$(dirname "${BASH_SOURCE[0]}")/device.sh"

# The lender's NTB that leads to the borrower, and the other end.
NTB=0000:00:09.0
FAR_NTB=0000:00:08.0
export NTB FAR_NTB

# examine NODE COMMAND_LINE: keep a check's report, which must be well formed and
# agree with the exit status.
examine()
{
	local status=0

	echo "$1: $2"
	on "$1" "$2 --json" >"$SCRATCH/report" || status=$?
	jq -r '.[] | "\(.verdict) \(.name) \(.subject): \(.detail); \(.remedy // "")"' \
		"$SCRATCH/report" | tee "$SCRATCH/findings"
	assert_eq "$status" "$(jq 'if any(.verdict == "failed") then 1 else 0 end' "$SCRATCH/report")"
	assert_eq "$(jq 'length > 0 and all(keys == ["detail", "name", "remedy", "subject", "verdict"]
		and (.verdict == "ok") == (.remedy == null))' "$SCRATCH/report")" true
}

# lend_check [DEVICE [PREFIX]], borrow_check [NODE/ADDRESS [PREFIX]]
lend_check()
{
	examine "$LENDER" "${2:-} smartio-lend check ${1:-}"
}

# shellcheck disable=SC2120
borrow_check()
{
	examine "$BORROWER" "${2:-} smartio-borrow check ${1:-}"
}

# found VERDICT NAME SUBJECT [PATTERN]: the report has this, with such a "detail; remedy".
found()
{
	grep -qE "^$1 $2 $3: .*${4:-}" "$SCRATCH/findings" || fail "the report lacks: $*"
}

# failures [NAME...]: these checks have failed, and no others.
failures()
{
	assert_eq "$(awk '$1 == "failed" { print $2 }' "$SCRATCH/findings" | xargs)" "$*"
}

# obey NODE NAME: carry out what a finding's remedy says to run or write.
obey()
{
	local remedy commands

	remedy=$(jq -r --arg name "$2" 'first(.[] | select(.name == $name).remedy // empty)' \
		"$SCRATCH/report")
	commands=$(grep -oE '(run [^,]+|write [^ ]+ to /[^ ,]+)' <<<"$remedy" |
		sed -E 's/^run //; s/^write (.*) to /echo \1 >/')
	on "$1" "set -e; $commands"
}

# faked PATH TEXT: a command prefix under which that file of the lender's says so.
# It is for what no emulated machine can be made to have.
faked()
{
	local copy=/tmp/faked${1//[\/:]/_}

	feed "$LENDER" "cat >$copy" <<<"$2"
	covered "$copy" "$1"
}

# link_is NODE NTB STATE: for wait_for.
link_is()
{
	[[ $(on "$1" smartio-borrow links --json | jq -r ".[] | select(.ntb == \"$2\").state") == "$3" ]]
}

link_is_back()
{
	wait_for 60 link_is "$LENDER" "$NTB" up
	wait_for 60 link_is "$BORROWER" "$FAR_NTB" up
}

# On a bare cluster, where the link would not come up by itself.
insert_modules()
{
	local modules node

	modules=$(cd "$SELFTESTS/cluster" && python3 -c 'from harness import kernels, product
print(*sorted(product.build(kernels.ensure("stock")), key=lambda path:
	[path.stem != first for first in ("ntb_map", "smartio_nvme_admin")] + [path.name]))')
	for node; do
		on "$node" "set -e; for module in $modules; do insmod \$module; done"
	done
}
