# Completes PROGRAM in fish, by asking it.

function __queuety_worker
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    set -l candidates (printf '%s\0' $words[2..] "$current" | $program __complete 2>/dev/null)
    set -l flag (string match -r -- '^-[^=]*=' "$current")
    set -l value (string replace -r -- '^-[^=]*=' '' "$current")
    switch "$candidates"
        case :folders
            printf '%s\n' "$flag"(__fish_complete_directories "$value" '')
        case :files
            printf '%s\n' "$flag"(__fish_complete_path "$value")
        case '*'
            string join \n -- $candidates
    end
end

complete -c PROGRAM -f -a '(__queuety_worker)'
