#!/bin/sh
# Works through the checkboxes of TASKS.md, one agent for each. A box is ticked only when CHECK passes.
# A spent quota is waited for, and any other failure ends the loop with lanekeeper's exit code.
#
#   CHECK='npm test' sh loop.sh > loop.log 2>&1 &
#   lanekeeper loop watch --dir . --log loop.log
set -eu
: "${CHECK:?Set CHECK to the command that proves a task done}" <TASKS.md
next_task() {
  awk '/^ *```/ { code = !code } /^ *<!--/ { note = 1 }
    !code && !note && /^ *([-*+]|[0-9]+[.]) \[ \] / { print NR ":" $0; found = 1; exit }
    /-->/ { note = 0 } END { exit !found }' TASKS.md
}
while task=$(next_task); do
  lanekeeper delegate "Do this task, and leave TASKS.md as it is: ${task#*] }" --check "$CHECK" --wait 6h
  sed "${task%%:*}s/\[ \]/[x]/" TASKS.md >.TASKS.next
  mv .TASKS.next TASKS.md
done
