# Arguments: `end MARK TICKS` or `send MARK SIGNAL`. envd signals one pid, so this finds a command's
# processes by the mark that `command.sh` gave them, which no reused pid can have.
mark=$2
marked() {
    pids=()
    for file in $(grep -ls "^Max file locks  *$mark" /proc/[0-9]*/limits); do
        pid=${file//[^0-9]/}
        inspect "$pid" 2>/dev/null && [[ $state != Z ]] && pids+=("$pid")
    done
    ((${#pids[@]}))
}

# Sets `state`, `group`, `session` and `foreground`.
inspect() {
    read -r line <"/proc/$1/stat" && read -r state _ group session _ foreground _ <<<"${line##*) }"
}

marked || exit 0
if [[ $1 == send ]]; then
    # The wrapper leads the program's session, and is the oldest.
    for pid in $(printf '%s\n' "${pids[@]}" | sort -n); do
        inspect "$pid" && ((session == pid)) || continue
        ((foreground > 1)) || foreground=$pid
        kill -s "$3" -- "-$foreground"
        exit
    done
    exit 0
fi

# Groups take in those that shed the mark. Our own session is envd's, and is spared.
inspect $$ && ours=$session
declare -A targets
gather() {
    for pid in "${pids[@]}"; do
        inspect "$pid" || continue
        if ((session != ours && group > 1)); then targets[-$group]=; else targets[$pid]=; fi
    done
}
exec 2>/dev/null
gather
if (($3)); then
    kill -s TERM -- "${!targets[@]}"
    kill -s CONT -- "${!targets[@]}"
    for ((tick = 0; tick < $3; tick++)); do marked || break; sleep 0.05; done
fi
for _ in {1..40}; do
    kill -s KILL -- "${!targets[@]}"
    marked || break
    gather
done
exit 0
