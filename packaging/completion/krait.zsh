#compdef krait
# The commands, options and values come from krait's own help, so they are always those of the installed version.

local krait=$words[1] command=$words[2] previous=$words[CURRENT-1] help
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
help=$($krait $command --help 2>/dev/null)
found=($(awk -v option=$previous '/^  -/ { found = $1 == option || $1 == option "," || $1 ~ /,$/ && $2 == option }
	found && /^  -[^ ]+ ([^ ]+ )?PID / { print "PID" }
	found && sub(/^ +values: /, "") { gsub(/,/, ""); print }' <<<$help))
if [[ $found == PID ]]; then
	_pids
elif (($#found)) && [[ $help == *"$previous KEY,..."* ]]; then
	_values -s , key $found
elif (($#found)); then
	compadd -a found
elif [[ $PREFIX == -* ]]; then
	compadd -- --help ${(f)"$(grep '^  -' <<<$help | grep -oE -- '--[a-z][a-z-]*')"}
else
	_files
fi
