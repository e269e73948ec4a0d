#!/bin/sh
# pgrep and pkill, which Debian's busybox lacks: [-SIGNAL] [-f] [-x] [-l] [-P PARENT] PATTERN. With -P the pattern is optional.

name=${0##*/} signal=-TERM column=comm exact= long= parent=
case $name$1 in
  pkill-[0-9A-Z]*) signal=$1; shift ;;
esac
while getopts fxlP: option; do
  case $option in
    f) column=args ;;
    x) exact=yes ;;
    l) long=yes ;;
    P) parent=$OPTARG ;;
    *) exit 2 ;;
  esac
done
shift $((OPTIND - 1))
[ $# -eq 0 ] && [ "$parent" ] && set -- '.*'
[ $# -eq 1 ] || { echo "Usage: $name [-fxl] [-P PARENT] PATTERN" >&2; exit 2; }

processes=$(ps -o "pid,ppid,$column")
found=$(echo "$processes" | PATTERN="${exact:+^(}$1${exact:+)\$}" awk -v own=$$ -v long="$long" -v parent="$parent" '
  NR > 1 && $1 != own && $2 != own && (parent == "" || $2 == parent) {
    pid = $1
    sub(/^ *[0-9]+ +[0-9]+ /, "")
    if ($0 ~ ENVIRON["PATTERN"]) print pid (long ? " " $0 : "")
  }')
[ "$found" ] || exit 1
if [ "$name" = pkill ] && [ -z "$long" ]; then kill "$signal" $found; else echo "$found"; fi
