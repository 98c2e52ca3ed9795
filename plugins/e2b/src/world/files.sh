# Arguments: RULE... -- FUNCTION PATH [MORE...]. A rule is a level (0 hidden, 1 read, 2 write) and
# a path. A function prints its resolved path first. script.rs gives the exit codes their meaning.
rules=()
while [[ $1 != -- ]]; do rules+=("$1"); shift; done
shift

resolve() {
    IFS= read -rd '' path < <(realpath -mz -- "$1") || exit 1
    [[ ! -L $path ]] || { echo 'too many levels of symbolic links' >&2; exit 1; }
}

permit() {
    printf '%s\0' "$path"
    for rule in "${rules[@]}"; do
        above=${rule:1}
        [[ $path/ == "${above%/}"/* ]] || continue
        ((${rule:0:1} >= $1)) && return
        break
    done
    exit $((70 + $1))
}

allow() { resolve "$1"; permit "$2"; }

regular() {
    [[ -f $path ]] && return
    [[ -e $path ]] || exit 70
    [[ -d $path ]] && exit 73
    [[ -p $path ]] && exit 74
    [[ -S $path ]] && exit 75
    exit 76
}

folder() {
    [[ -e $path ]] || exit 70
    [[ -d $path ]] || exit 77
}

read_file() {
    allow "$1" 1
    regular
    dd if="$path" iflag=skip_bytes,count_bytes,nofollow bs=64K skip="$2" count="$3" status=none
}

list() {
    allow "$1" 1
    folder
    find "$path" -mindepth 1 -maxdepth 1 -printf '%f\0'
}

# Saves stdin, which must be $2 bytes long, in the folder $1.
draft() {
    draft=$1/.jackline-$$-$RANDOM$RANDOM.tmp
    trap 'rm -f -- "$draft"' EXIT
    (set -C; cat >"$draft") || exit 1
    [[ $(stat -c %s -- "$draft") == "$2" ]] || { echo 'the content arrived in part' >&2; exit 1; }
}

# PATH SIZE, then the arguments of `survey`.
write_file() {
    allow "$1" 2
    if [[ -e $path ]]; then
        regular
        read -r mode links < <(stat -c '%a %h' -- "$path")
        if ((!(8#$mode & 8#222))) || [[ ! -w $path ]]; then
            echo 'the file is read-only; if it should change, run `chmod u+w` on it first' >&2
            exit 78
        fi
        umask 077
        if [[ -w ${path%/*}/ ]]; then draft "${path%/*}" "$2"; else draft /tmp "$2"; links=0; fi
        if ((links == 1)) && [[ -O $path ]] &&
            cp --attributes-only --preserve=mode,ownership,xattr -- "$path" "$draft" 2>/dev/null
        then mv -fT -- "$draft" "$path" || exit 1
        else overwrite
        fi
    else
        mkdir -p -- "${path%/*}/" || exit 1
        draft "${path%/*}" "$2"
        mv -fT -- "$draft" "$path" || exit 1
    fi
    rm -f -- "$draft"
    survey "${@:3}"
}

# In place, which keeps the file's other names and its owner. A backup covers a failure.
overwrite() {
    backup=$(mktemp) && cat -- "$path" >"$backup" || exit 1
    if cat -- "$draft" >"$path"; then rm -f -- "$backup"; return; fi
    if cat -- "$backup" >"$path"; then rm -f -- "$backup"
    else echo "its old content is in $backup" >&2
    fi
    exit 1
}

# PATH, then `file SIZE MODE`, `link TARGET` or `nothing`.
put() {
    resolve "${1%/*}/"
    above_path=$path/ path=${path%/}/${1##*/}
    permit 2
    mkdir -p -- "$above_path" || exit 1
    [[ -w $above_path ]] || chmod u+rwx -- "$above_path"
    if [[ -d $path && ! -L $path ]]; then
        mv -T -- "$path" "$path.displaced-$(printf %04x $RANDOM $RANDOM)" || exit 1
    fi
    case $2 in
    file) draft "${path%/*}" "$3"; chmod "$4" -- "$draft" && mv -fT -- "$draft" "$path" ;;
    link) ln -sfT -- "$3" "$path" ;;
    *) rm -f -- "$path" ;;
    esac
}

# MARK PATH...: whether a process that may write lives, the time, and each path with its entries.
survey() {
    printf '%s\0' "$(grep -ls "^Max file locks  *${1}1" /proc/[0-9]*/limits)" "$(date +%s.%N)"
    shift
    (($#)) && find "$@" -maxdepth 1 -printf '%d\0%p\0%y\0%m\0%i %s\0%C@\0%l\0' 2>/dev/null
    return 0
}

# ROOT FORMAT, then find's test for what to leave out.
files_under() {
    allow "$1" 1
    folder
    [[ -r $path ]] || { echo 'permission denied' >&2; exit 78; }
    find "$path" -mindepth 1 \( "${@:3}" \) -prune -o -type f -printf "$2" 2>/dev/null
    return 0
}

# ROOT, then find's test. After the files come an empty field, the lines of the ignore files, and
# an empty line for each `.git`.
searchable() {
    resolve "$1"
    if [[ ! -d $path ]]; then permit 1; regular; printf '%s\0\0' "$path"; return; fi
    files_under "$1" '%p\0' "${@:2}"
    printf '\0'
    lists=() above=${path%/}
    while :; do
        lists+=("$above/.gitignore" "$above/.ignore")
        [[ -e $above/.git ]] && { lists+=("$above/.git/info/exclude"); break; }
        [[ $above ]] || { lists=("$path/.gitignore" "$path/.ignore"); break; }
        above=${above%/*}
    done
    {
        find "${lists[@]}" -maxdepth 0 -type f -print0
        find "$path" -mindepth 1 \( "${@:2}" \) -prune -o \
            -type f \( -name .gitignore -o -name .ignore \) -print0
    } 2>/dev/null | sort -zu | xargs -0r grep -HZas ''
    find "$path" -mindepth 1 \( "${@:2}" \) -prune -name .git -printf '%p\0\n' 2>/dev/null
    return 0
}

"$@"
