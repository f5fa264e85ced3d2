#!/bin/bash
# Runs the programs of examples/patterns, whose folder is the argument, and checks their output.
set -euo pipefail
export PATH="$1:$PATH"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "failed at line $LINENO" >&2' ERR
cd "$work"

mkdir files
: >files/empty
head -c 3000000 /dev/urandom >files/large
for name in 'with space' 'back\slash' $'line\nbreak' {1..100}; do echo "$name" >"files/$name"; done

for GOMAXPROCS in 1 2 8; do
  export GOMAXPROCS
  worker_pool >out
  [[ $(<out) == '78498 primes below 1000000, counted in 100 jobs' ]]

  pipeline >out
  [[ $(paste -sd ' ' out) == '1 4 9 16 25 every stage has stopped' ]]

  fan_in >out
  for source in ann bob eve; do diff <(grep "^$source" out) <(seq -f "$source %g" 3); done

  sieve 300 >out
  diff out <(seq 2 1987 | factor | awk 'NF == 2 { print $2 }')

  # Three requests pass at once, and each later one waits for a tick of 20 ms.
  rate_limiter >out
  awk '$2 != NR || $4 < (NR - 3) * 20 { bad = 1 } END { exit bad || NR != 8 }' out

  file_hasher files/* - - <files/large >out
  sha256sum files/* - - <files/large | diff out -
done

status=0
file_hasher files/1 missing files files/2 >out 2>errors || status=$?
[[ $status == 1 && $(wc -l <errors) == 2 ]]
sha256sum files/1 files/2 | diff out -

# Ctrl-C during an endless file, and during a read that never returns. The first line of output
# shows that the handler is in place.
mkfifo lines silent
for endless in /dev/zero silent; do
  file_hasher files/1 "$endless" >lines 2>errors &
  hasher=$!
  read -r _ <lines
  kill -INT "$hasher"
  status=0
  wait "$hasher" || status=$?
  [[ $status == 130 ]]
  grep -q 'interrupt signal received' errors
done
