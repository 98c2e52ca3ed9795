# Arguments: MARK MARKER OUTPUTS FOLDER NAME=VALUE... -- PROGRAM [ARGUMENT...]
# Prints ACK if the program can start. envd reports an end only once the outputs have closed, so
# when the program itself ends, this prints NUL MARKER STATUS NUL on each of them.

# The kernel no longer applies this limit, and it outlives `setsid`, a double fork and `env -i`.
ulimit -S -x "$1" || exit
shift
_marker=$1 _outputs=$2
cd -- "$3" 2>/dev/null || { echo "the folder $3 cannot be entered"; exit 1; }
shift 3
# Not inherited, since bash would drop some, such as PS1, and obey others.
while [[ $1 != -- ]]; do export -- "$1"; shift; done
shift
type -P -- "$1" >/dev/null || { echo "cannot start $1: No such file or directory"; exit 1; }
exec 3>&1 4>&2 2>/dev/null
trap : HUP INT QUIT TERM USR1 USR2
{
    trap : HUP QUIT TERM USR1 USR2
    trap '_interrupted=1' INT
    (printf '\6' >&3; exec -- "$@" >&3 2>&4 3>&- 4>&-)
    _status=$?
    ((_status == 130 && _interrupted)) && echo Interrupt
    echo $_status
} 2>&1 | {
    trap '' HUP INT QUIT TERM USR1 USR2
    # Death by a signal differs from `exit 137` only in bash's remark. It makes none on SIGPIPE or
    # SIGINT, and we know of the second only if the whole group got it.
    _lines=0
    while read -r _line; do _status=$_line; ((_lines++)); done
    ((_lines)) || _status=137 _lines=2
    if ((_status > 128 && _lines > 1)); then
        _status=SIG$(kill -l "$_status")
    fi
    for _output in $_outputs; do printf '\0%s%s\0' "$_marker" "$_status" >&"$_output"; done
}
