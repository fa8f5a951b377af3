#!/bin/sh
# Works through the checkboxes of PRD.md, one agent for each. A box is ticked only when CHECK passes.
# A spent quota is waited for, and any other failure ends the loop with lanekeeper's exit code.
#
#   CHECK='npm test' sh loop.sh > loop.log 2>&1 &
#   lanekeeper loop watch --dir . --log loop.log
set -eu
: "${CHECK:?Set CHECK to the command that proves a task done}" <PRD.md
while task=$(grep -n -m 1 -e '- \[ \] ' PRD.md); do
  lanekeeper delegate "Do this task, and leave PRD.md as it is: ${task#*] }" --check "$CHECK" --wait 6h
  sed "${task%%:*}s/\[ \]/[x]/" PRD.md >.PRD.next
  mv .PRD.next PRD.md
done
