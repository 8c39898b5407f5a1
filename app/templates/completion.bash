# shellcheck shell=bash
# Completes PROGRAM in bash, by asking it.

_queuety_worker() {
	# Bash also splits words at = and :, so join those that no space parts.
	local rest=${COMP_LINE:0:COMP_POINT} words=() word
	for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
		if [[ $rest == [[:space:]]* || ${#words[@]} == 0 ]]; then
			words+=('')
			rest=${rest#"${rest%%[![:space:]]*}"}
		fi
		words[${#words[@]} - 1]+=${rest:0:${#word}}
		rest=${rest:${#word}}
	done

	local current=${words[${#words[@]} - 1]} candidate
	COMPREPLY=()
	while IFS=$'\t' read -r candidate _; do
		case $candidate in
		:folders) compopt -o dirnames ;;
		:files) compopt -o default ;;
		*) COMPREPLY+=("${candidate#"${current%"$2"}"}") ;;
		esac
	done < <(printf '%s\0' "${words[@]:1}" | "${1/#\~/$HOME}" __complete 2>/dev/null)
	if [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == *= ]]; then
		compopt -o nospace
	fi
}

complete -F _queuety_worker PROGRAM
