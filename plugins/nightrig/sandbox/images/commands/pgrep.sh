#!/bin/sh
# pgrep and pkill, which Debian's busybox lacks: [-SIGNAL] [-f] [-x] [-l] PATTERN.

name=${0##*/} signal=-TERM column=comm exact= long=
case $name$1 in
  pkill-[0-9A-Z]*) signal=$1; shift ;;
esac
while getopts fxl option; do
  case $option in
    f) column=args ;;
    x) exact=yes ;;
    l) long=yes ;;
    *) exit 2 ;;
  esac
done
shift $((OPTIND - 1))
[ $# -eq 1 ] || { echo "Usage: $name [-fxl] PATTERN" >&2; exit 2; }

processes=$(ps -o "pid,ppid,$column")
found=$(echo "$processes" | PATTERN="${exact:+^(}$1${exact:+)\$}" awk -v own=$$ -v long="$long" '
  NR > 1 && $1 != own && $2 != own {
    pid = $1
    sub(/^ *[0-9]+ +[0-9]+ /, "")
    if ($0 ~ ENVIRON["PATTERN"]) print pid (long ? " " $0 : "")
  }')
[ "$found" ] || exit 1
if [ "$name" = pkill ] && [ -z "$long" ]; then kill "$signal" $found; else echo "$found"; fi
