# shellcheck shell=bash
# The commands, options and values come from krait's own help, so they are always those of the installed version.

_krait_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

# What follows "--" is another program's command line.
_krait_after_dashes() {
	local at
	for ((at = 2; at < COMP_CWORD; at++)); do
		[[ ${COMP_WORDS[at]} == -- ]] || continue
		if declare -F _command_offset >/dev/null; then
			_command_offset $((at + 1))
		elif ((COMP_CWORD == at + 1)); then
			mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[COMP_CWORD]}")
		fi
		return 0
	done
	return 1
}

_krait() {
	local krait=$1 word=$2 previous=$3 command=${COMP_WORDS[1]} help values

	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		_krait_offer "--help --version $("$krait" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')" "$word"
		return
	fi
	_krait_after_dashes && return
	help=$("$krait" "$command" --help 2>/dev/null)
	values=$(awk -v option="$previous" '/^  -/ { found = $1 == option || $1 == option "," || $1 ~ /,$/ && $2 == option }
		found && /^  -[^ ]+ ([^ ]+ )?PID / { print "PID" }
		found && sub(/^ +values: /, "") { gsub(/,/, ""); print }' <<<"$help")
	if [[ $values == PID ]]; then
		_krait_offer "$(cd /proc && echo [0-9]*)" "$word"
	elif [[ $values ]]; then
		_krait_offer "$values" "$word"
	elif [[ $word == -* ]]; then
		_krait_offer "--help $(grep '^  -' <<<"$help" | grep -oE -- '--[a-z][a-z-]*')" "$word"
	fi
}

complete -o default -F _krait krait
