#compdef krait
# The commands and options come from krait's own help, so they are always those of the installed version.

local krait=$words[1] command=$words[2]
local -i dashes=$words[(i)--]
local -a found

if ((CURRENT == 2)); then
	found=(${(f)"$($krait --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\)  *\(.*\)/\1:\2/p')"})
	_describe command found
	return
fi
if ((dashes < CURRENT)); then
	shift dashes words
	((CURRENT -= dashes))
	_normal
	return
fi
case $command:$words[CURRENT-1] in
*:-p | *:--pid) _pids ;;
*:--mode) compadd cpu off-cpu wall ;;
*:--by) _values -s , key pid thread container ;;
trace:-f | trace:--format) compadd text json html folded pprof speedscope trace ;;
*:-f | *:--format) compadd text html folded pprof speedscope trace ;;
trace:--sort) compadd total self calls p50 p99 exceptions name ;;
top:--sort) compadd self total gil name ;;
*)
	if [[ $PREFIX == -* ]]; then
		compadd -- --help ${(f)"$($krait $command --help 2>/dev/null | grep '^  -' | grep -oE -- '--[a-z][a-z-]*')"}
	else
		_files
	fi
	;;
esac
