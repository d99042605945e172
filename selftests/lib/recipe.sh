# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Running the manual's commands as they are written. This needs base.sh.

_squeezed()
{
	tr -s '[:space:]' ' ' <<<" $1"
}

# recipe PAGE [HEADING]: PAGE is in Documentation/admin. The commands run in /srv.
recipe()
{
	local where command shown output node pattern count=0

	while IFS= read -rd '' where && IFS= read -rd '' command && IFS= read -rd '' shown; do
		[[ $where != each ]] || where=${NODES[*]}
		for node in $where; do
			echo "$node# $command"
			output=$(ON_TIMEOUT=900 on "$node" "cd /srv; set -o pipefail; $command" </dev/null)
			pattern=$(_squeezed "$shown" | sed 's/[][\\*?(]/\\&/g; s/\.\.\./*/g')
			# shellcheck disable=SC2053
			[[ -z $shown || $(_squeezed "$output") == $pattern ]] ||
				fail "got '$output', and the manual shows '$shown'"
		done
		count=$((count + 1))
	done < <("$HELPERS/recipe.py" "$SELFTESTS/../Documentation/admin/$1" "${@:2}")
	((count)) || fail "$* has no commands"
}
