#!/bin/sh
# busybox's wget, with -T. Debian builds it without FEATURE_WGET_TIMEOUT, and -T then writes through a null pointer.

long=continue,quiet,server-response,spider,no-check-certificate,passive-ftp,no-cache,no-verbose,no-clobber
long=$long,no-host-directories,no-parent,help,output-document:,output-file:,directory-prefix:,proxy:,user-agent:
long=$long,timeout:,tries:,header:,post-data:,post-file:
parsed=$(getopt -n wget -o cqSO:o:P:Y:U:T:t:n:: -l "$long" -- "$@") || exit 1
eval "set -- $parsed"

seconds=0 left=$#
while [ "$left" -gt 0 ]; do
  used=1
  case $1 in
    -T | --timeout) seconds=$2 used=2 ;;
    -n) set -- "$@" "-n$2"; used=2 ;;
    -[OoPYUt] | --output-* | --directory-prefix | --proxy | --user-agent | --tries | --header | --post-*)
      set -- "$@" "$1" "$2"; used=2 ;;
    *) set -- "$@" "$1" ;;
  esac
  shift "$used"
  left=$((left - used))
done
case $seconds in
  0) exec busybox wget "$@" ;;
  '' | *[!0-9]*) echo "wget: invalid number '$seconds'" >&2; exit 1 ;;
esac

# -T limits silence, not the whole download, so watch the count of bytes that the process has read.
exec 3<&0
busybox wget "$@" <&3 &
pid=$!
trap 'kill "$pid"' INT TERM
idle=0 before=
while kill -0 "$pid" 2>/dev/null; do
  read -r _ bytes 2>/dev/null <"/proc/$pid/io"
  [ "$bytes" = "$before" ] || idle=0 before=$bytes
  if [ "$idle" -ge $((seconds * 10)) ]; then
    kill "$pid"
    echo "wget: download timed out" >&2
    exit 1
  fi
  sleep 0.1
  idle=$((idle + 1))
done
wait "$pid"
