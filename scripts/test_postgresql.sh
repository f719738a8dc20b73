#!/usr/bin/env bash
# Starts Debian's PostgreSQL in an empty folder and prints its URL, or stops it and removes the folder:
#   test_postgresql.sh start|stop FOLDER
set -euo pipefail
folder=$(realpath "$2")
bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
cd /

# PostgreSQL refuses to run as root.
as_owner() { if [ "$(id -u)" = 0 ]; then runuser -u postgres -- "$@"; else "$@"; fi; }

if [ "$1" = stop ]; then
  as_owner "$bin/pg_ctl" -s -D "$folder/data" -m immediate stop
  rm -r "$folder"
  exit
fi

password=$(python3 -c "import secrets; print(secrets.token_hex(12))")
port=$(python3 -c "import socket; print(socket.create_server(('127.0.0.1', 0)).getsockname()[1])")
echo "$password" >"$folder/password"
[ "$(id -u)" != 0 ] || chown -R postgres "$folder"
as_owner "$bin/initdb" -D "$folder/data" -U tester --pwfile "$folder/password" -A scram-sha-256 \
  -E UTF8 --no-locale --no-sync >/dev/null
as_owner "$bin/pg_ctl" -s -D "$folder/data" -l "$folder/log" -w \
  -o "-h 127.0.0.1 -p $port -k $folder -c fsync=off -c timezone=America/Chicago" start >/dev/null
echo "postgresql://tester:$password@127.0.0.1:$port/postgres"
