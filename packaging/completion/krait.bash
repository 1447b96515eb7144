# shellcheck shell=bash
# The commands and options come from krait's own help, so they are always those of the installed version.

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
	local krait=$1 word=$2 previous=$3 command=${COMP_WORDS[1]}

	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		_krait_offer "--help --version $("$krait" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')" "$word"
		return
	fi
	_krait_after_dashes && return
	case $command:$previous in
	*:-p | *:--pid) _krait_offer "$(cd /proc && echo [0-9]*)" "$word" ;;
	*:--mode) _krait_offer "cpu off-cpu wall" "$word" ;;
	*:--by) _krait_offer "pid thread container" "$word" ;;
	trace:-f | trace:--format) _krait_offer "text json html folded pprof speedscope trace" "$word" ;;
	*:-f | *:--format) _krait_offer "text html folded pprof speedscope trace" "$word" ;;
	trace:--sort) _krait_offer "total self calls p50 p99 exceptions name" "$word" ;;
	top:--sort) _krait_offer "self total gil name" "$word" ;;
	*)
		[[ $word == -* ]] || return
		_krait_offer "--help $("$krait" "$command" --help 2>/dev/null | grep '^  -' | grep -oE -- '--[a-z][a-z-]*')" "$word"
		;;
	esac
}

complete -o default -F _krait krait
