# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The findings of check and of qualify.

# keep_findings STATUS: $SCRATCH/report has them, well formed, and they agree with that exit status.
keep_findings()
{
	jq -r '.[] | "\(.verdict) \(.name) \(.subject): \(.detail); \(.remedy // "")"' \
		"$SCRATCH/report" | tee "$SCRATCH/findings"
	assert_eq "$1" "$(jq 'if any(.verdict == "failed") then 1 else 0 end' "$SCRATCH/report")"
	assert_eq "$(jq 'length > 0 and all(keys - ["unit", "value"] ==
		["detail", "name", "remedy", "subject", "verdict"] and
		(.verdict == "ok") == (.remedy == null))' "$SCRATCH/report")" true
}

# examine NODE COMMAND_LINE: keep a check's report.
examine()
{
	local status=0

	echo "$1: $2"
	on "$1" "$2 --json" >"$SCRATCH/report" || status=$?
	keep_findings "$status"
}

# lend_check [DEVICE [PREFIX]], borrow_check [NODE/ADDRESS [PREFIX]]
# shellcheck disable=SC2120
lend_check()
{
	examine "$LENDER" "${2:-} smartio-lend check ${1:-}"
}

# shellcheck disable=SC2120
borrow_check()
{
	examine "$BORROWER" "${2:-} smartio-borrow check ${1:-}"
}

# qualify [TARGET]: on the borrower. The whole report is in $SCRATCH/whole.
# shellcheck disable=SC2120
qualify()
{
	local status=0

	ON_TIMEOUT=60 on "$BORROWER" "smartio-borrow qualify ${1:-$LENDER_NAME} --json" \
		>"$SCRATCH/whole" || status=$?
	jq .findings "$SCRATCH/whole" >"$SCRATCH/report"
	keep_findings "$status"
}

# found VERDICT NAME SUBJECT [PATTERN]: the report has this, with such a "detail; remedy".
found()
{
	grep -qE "^$1 $2 $3: .*${4:-}" "$SCRATCH/findings" || fail "the report lacks: $*"
}

# failures [NAME...]: these checks have failed, and no others.
# shellcheck disable=SC2120
failures()
{
	assert_eq "$(awk '$1 == "failed" { print $2 }' "$SCRATCH/findings" | xargs)" "$*"
}
