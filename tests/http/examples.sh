#!/bin/bash
# examples.sh HTTP_SERVICE HTTP_GET: drives the service with curl, and stops it mid-request.
set -euo pipefail

expect() {
  [[ $1 == "$2" ]] || { echo "expected '$2', got '$1'" >&2; exit 1; }
}
fetch() { curl --silent --show-error --noproxy '*' "$@"; }

exec 3< <(exec "$1" 127.0.0.1:0)
service=$!
trap 'kill -KILL $service' EXIT
read -r _ _ address <&3

expect "$(fetch -w '%{http_code}' -X PUT -d 'buy milk' "$address/notes/today")" 201
expect "$(fetch "$address/notes/today")" 'buy milk'
expect "$("$2" "http://$address/notes/today")" 'buy milk'
expect "$(fetch "$address/notes/other")" '404 page not found'

exec 4< <(fetch --no-buffer "$address/countdown/1")
read -r first <&4
expect "$first" 1
kill -TERM $service
expect "$(cat <&4)" liftoff
wait $service
trap - EXIT
expect "$(cat <&3)" 'shutting down'
