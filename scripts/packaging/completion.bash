# shellcheck shell=bash
# bash completion for lockstat. The options and their values come from its own --help.

# _lockstat_entry LOCKSTAT OPTION: that option's help on one line, or with no OPTION, all of them.
_lockstat_entry() {
	"$1" --help 2>/dev/null | awk '
		/^  (-., |    )--/ { printf "\n" }
		/^  (-., |    )--|^        / { sub(/^ +/, ""); printf "%s ", $0 }' |
		grep -E -e "^(-., )?${2:---[a-z-]+}[ ,]"
}

_lockstat() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} entry='' choices

	[[ $previous =~ ^-[a-zA-Z-]+$ ]] && entry=$(_lockstat_entry "$1" "$previous")
	[[ $entry =~ ^(-., )?--key\  ]] && entry=$(_lockstat_entry "$1" --field)
	if [[ $entry =~ --[a-z-]+\ [A-Z] ]]; then
		[[ $entry =~ --(by|field|format|type-filter|stack-cache)\  ]] || return 0
		choices=$(sed -E 's/ \(default.*//; s/^[^:]*: //' <<<"$entry")
		mapfile -t COMPREPLY < <(compgen -P "${current%"${current##*,}"}" -W "$choices" -- "${current##*,}")
	elif [[ $current == -* ]]; then
		choices=$(_lockstat_entry "$1" | sed -E 's/^(-., )?(--[a-z-]+).*/\2/')
		mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
	elif ((COMP_CWORD == 1)); then
		mapfile -t COMPREPLY < <(compgen -W 'diff doctor merge serve top' -- "$current")
	fi
}

complete -o default -o bashdefault -F _lockstat lockstat
