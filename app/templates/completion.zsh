#compdef PROGRAM
# Completes PROGRAM in zsh, by asking it.

_queuety_worker() {
	local -a candidates
	candidates=(${(f)"$(printf '%s\0' "${(@)words[2,CURRENT-1]}" "$PREFIX" | ${~words[1]} __complete 2>/dev/null)"})
	case $candidates[1] in
	:folders) compset -P 1 '-*='; _files -/ ;;
	:files) compset -P 1 '-*='; _files ;;
	*)
		candidates=("${(@)candidates/$'\t'/:}")
		local -a open=(${(M)candidates:#[^:]#=:*}) whole=(${candidates:#[^:]#=:*})
		_describe 'command, flag or value' whole -- open -S ''
		;;
	esac
}

if (( $+compstate )); then
	_queuety_worker "$@" # loaded from fpath, at the first Tab
else
	compdef _queuety_worker PROGRAM
fi
