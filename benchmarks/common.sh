# shellcheck shell=bash

rounds=${ROUNDS:-5}

# Runs a command with -log_view, and prints: iterations, microseconds an iteration, seconds in
# SNESSolve, wall seconds, peak megabytes, and an iteration's messages, bytes a message and sums.
measure_once() {
  local start=$EPOCHREALTIME report
  report=$("$@" -log_view 2> /dev/null) || (($? == 1))  # 1 is a solve that -ksp_max_it cut short
  awk -v wall="$start $EPOCHREALTIME" '
    /^Peak memory/ { megabytes = $3 * ($4 == "GB" ? 1000 : $4 == "kB" ? 0.001 : 1) }
    $1 == "VecMDot" { iterations = $2 }
    $1 == "SNESSolve" { newton = $4 }
    $1 == "KSPSolve" { linear = $4; messages = $8; bytes = $9; sums = $10 }
    END {
      split(wall, clock, " ")
      printf "%d %.1f %.3f %.2f %.0f %.1f %.0f %.2f\n", iterations, 1e6 * linear / iterations, newton,
        clock[2] - clock[1], megabytes, messages / iterations, bytes, sums / iterations
    }' <<< "$report"
}

# The same, for the run whose time an iteration is the median.
measure() {
  local round
  for ((round = 0; round < rounds; ++round)); do measure_once "$@"; done |
    sort -n -k 2 | sed -n "$(((rounds + 1) / 2))p"
}
