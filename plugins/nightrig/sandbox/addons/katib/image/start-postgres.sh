#!/bin/bash
# Reads the same variables as the usual postgres image. A sandbox's data need not survive a power cut.
set -eu

if [[ ! -e $PGDATA/initialised ]]; then
    rm -rf "$PGDATA"
    initdb --username="$POSTGRES_USER" --pwfile=<(printf '%s\n' "$POSTGRES_PASSWORD") \
        --auth=md5 --encoding=UTF8 --locale=C --no-sync
    echo "host all all 0.0.0.0/0 md5" >>"$PGDATA/pg_hba.conf"
    postgres --single -F template1 <<<"CREATE DATABASE \"$POSTGRES_DB\""
    touch "$PGDATA/initialised"
fi

# On SIGTERM postgres would wait for its clients to leave. SIGINT does not.
postgres -F -h 0.0.0.0 -k /tmp &
trap 'kill -INT $!; wait' TERM
wait $!
