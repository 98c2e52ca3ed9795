# Arguments: UID GID WORKSPACE WRITABLE... -- COMMAND...
# Runs as root of a new user namespace. The command gets a further one, so it cannot undo the mounts.
_user=$1 _group=$2 _workspace=$3
shift 3
mount --rbind -- "$_workspace" "$_workspace" || exit
_open=$'\n'
while [[ $1 != -- ]]; do
    [[ -e $1 ]] && mount --rbind -- "$1" "$1" && _open+=$1$'\n'
    shift
done
shift
mapfile -t _mounts </proc/self/mounts
for _mount in "${_mounts[@]}"; do
    read -r _ _point _ _options _ <<<"$_mount"
    printf -v _point %b "${_point//\\/\\0}"
    [[ $_point/ == /@(proc|sys|dev)/* || $_options == ro* || $_open == *$'\n'"$_point"$'\n'* ]] && continue
    mount -o remount,bind,ro -- "$_point" 2>/dev/null
done
if [[ -w $_workspace && $_open != *$'\n'"$_workspace"$'\n'* ]]; then
    echo 'the workspace stayed writable'
    exit 1
fi
[[ $_workspace/ != /dev/shm/* ]] && mount -t tmpfs scratch /dev/shm && export TMPDIR=/dev/shm
exec unshare --user --map-user="$_user" --map-group="$_group" -- "$@"
