// Package supervisor starts commands for the drivers, and keeps track of them
// across restarts of the agent.
//
// Each instance runs under a supervisor: this same binary, started again under
// another name. A supervisor has one instance at a time, and may then be given
// another; see [pool]. It takes over in this package's init, so importing
// the package is all that a program must do. Keep the package's imports few, as
// a new supervisor waits for them to be initialised. Running commands as the
// agent's own children was rejected, because their exit status and output would
// be lost whenever the agent restarted.
//
// A [Table] and its [Process] values are the agent's side. After the [handover],
// agent and supervisor share only the instance's directory, so either may be
// killed or upgraded without the other:
//
//	intent.json   what to run; the agent writes it before anything starts
//	lock          flocked for as long as a supervisor has the instance
//	control       a FIFO; each byte is an order: stop, kill, or a new bound on the log
//	events        a FIFO; a byte tells the agent to look again, and its end that the supervisor is done
//	started.json  the command has started, and what was made for it
//	upload        the archive that it starts in, once the agent has it; or no-upload.json, why it never will
//	image.json    a [Container]'s layers, once the agent has them; or no-image.json, why it never will
//	files         what a container has written, over its layers
//	socket        takes calls, for standard input and for further commands; see [Call]
//	outcome.json  the whole process tree has ended, and how
//	output.N      standard output and standard error, in frames
//	lost          how much output was not kept
//	crash         the supervisor's own standard error
//
// The directory is what makes an instance start at most once: it is on disk
// before the command starts, and no supervisor is ever given one that existed already.
package supervisor
