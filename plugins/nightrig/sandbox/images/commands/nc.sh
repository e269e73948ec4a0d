#!/bin/sh
# busybox's nc, with the options that Debian's build lacks (NC_110_COMPAT): -z, -v, -n, -k and -u.

options= host= port= scan= verbose= udp= program=
while [ $# -gt 0 ]; do
  case $1 in
    -e) shift; program=yes; break ;;
    -[wpi]) options="$options $1 $2"; shift ;;
    -[wpi]?*) options="$options $1" ;;
    -[!-]?*) first=${1%"${1#-?}"} rest=-${1#-?}; shift; set -- "$first" "$rest" "$@"; continue ;;
    -z) scan=-z ;;
    -v) verbose=-v ;;
    -u) udp=-u ;;
    -k) options="$options -l" ;; # A second -l keeps listening.
    -n) ;;
    -*) options="$options $1" ;;
    *) if [ -z "$host" ]; then host=$1; else port="$port $1"; fi ;;
  esac
  shift
done

if [ "$udp" ]; then
  exec nc.traditional -u $scan $verbose $options $host $port ${program:+-c "$*"}
elif [ "$scan" ]; then
  if ! said=$(busybox nc $options $host $port -e true 2>&1); then
    [ -z "$verbose" ] || echo "$said" >&2
    exit 1
  fi
  [ -z "$verbose" ] || echo "$host$port open" >&2
else
  exec busybox nc $options $host $port ${program:+-e} "$@"
fi
