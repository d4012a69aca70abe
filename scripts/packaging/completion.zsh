#compdef lockstat
# zsh completion for lockstat. The options and their values come from its own --help.

local entry name value text action
local -a entries specs match mbegin mend

entries=(${(f)"$($words[1] --help 2>/dev/null | awk '
	/^  (-., |    )--/ { printf "\n" }
	/^  (-., |    )--|^        / { sub(/^ +/, ""); printf "%s ", $0 }')"})

for entry in $entries; do
	[[ $entry =~ '^((-.), )?(--[a-z-]+)( [A-Z@]+)? +(.*)' ]] || continue
	value=${match[4]# } text=$match[5] action=' '
	[[ $match[3] == --key ]] && text=${(M)entries:#*--field LIST*}
	case $match[3] in
	--by | --field | --key | --format | --type-filter | --stack-cache)
		action="_values -s , $value ${${${text% \(default*}#*: }//:/\\\\:}" ;;
	--pid) action=_pids ;;
	*) [[ $value == FILE ]] && action=_files ;;
	esac
	for name in $match[2] $match[3]; do
		specs+=("*${name}[${${match[5]%%[:;\(]*}% }]${value:+:$value:$action}")
	done
done

_arguments -s -S $specs '1: : _alternative "subcommands\:subcommand\:(diff doctor merge serve top)" "commands\:command\:_command_names -e"' '*:file:_files'
