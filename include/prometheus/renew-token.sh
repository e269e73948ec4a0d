#!/bin/sh
# Log in to Airflow, and replace the file from which Prometheus reads its token. A failed login leaves the file alone.
# Usage: renew-token.sh AIRFLOW_URL LOGIN_FILE TOKEN_FILE, where LOGIN_FILE holds {"username": "...", "password": "..."}
set -eu
umask 077
reply=$(curl --fail --silent --show-error --max-time 60 --header "Content-Type: application/json" --data "@$2" "$1/auth/token")
token=$(printf %s "$reply" | sed -n 's/.*"access_token" *: *"\([^"]*\)".*/\1/p')
[ -n "$token" ] || { echo "$1/auth/token gave no token. Check the address." >&2; exit 1; }
printf %s "$token" > "$3.new"
mv "$3.new" "$3"
