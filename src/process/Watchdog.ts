// A shell around a helper program, which ends the program and all that it started if we die, even of SIGKILL.
// The guardian does not fit here: it would also end what a program that finished leaves running on purpose, such as
// git's credential cache or a shared ssh connection.

/** The time between SIGTERM, on which git removes its lock files, and SIGKILL. */
const graceSeconds = 1

// Descriptor 3 is a pipe that only we hold, so `read` returns when we close it or die. Where there is a /proc, the
// descendants that lead process groups of their own are ended too. The shell's own group is signalled last.
const script = `
lanekeeper_ended=
trap lanekeeper_ended=yes TERM
(
  trap '' TERM
  below() {
    for list in /proc/$1/task/*/children; do
      pids=
      read -r pids < "$list"
      for pid in $pids; do echo "$pid"; below "$pid"; done
    done
  }
  read -r _ <&3
  groups="$(below $$) $$"
  for group in $groups; do kill -s TERM -- "-$group"; done
  PATH=/bin:/usr/bin:$PATH sleep ${graceSeconds}
  for group in $groups; do kill -s KILL -- "-$group"; done
) > /dev/null 2>&1 &
"$@" 3<&-
lanekeeper_code=$?
{ [ "$lanekeeper_ended" ] || kill -s KILL $!; wait; } 2> /dev/null
exit $lanekeeper_code
`

export interface Command {
  readonly file: string
  readonly args: ReadonlyArray<string>
}

/** Start it as the leader of a process group, with a pipe as descriptor 3. A signal shows as an exit code over 128. */
export const around = ({ file, args }: Command): Command => ({
  file: "/bin/sh",
  args: ["-c", script, "sh", file, ...args],
})
