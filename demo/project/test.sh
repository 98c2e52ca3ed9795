. ./leap.sh

status=0

expect() {
    if [ "$(is_leap "$1")" = "$2" ]; then
        echo "ok - $1"
    else
        echo "not ok - $1: expected $2, got $(is_leap "$1")"
        status=1
    fi
}

expect 2023 no
expect 2024 yes
expect 1900 no
expect 2000 yes
exit $status
