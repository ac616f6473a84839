// Package session holds what the commands of one invocation share: the standard
// streams, the way to the server, and the rules for exit statuses.
//
// A command never exits, and never prints its own error. It returns the error, and
// [Session.Finish] prints it with any token redacted, and picks the status: 2 for wrong
// usage or input, 1 for other failures, or the one that an [Exit] carries. So deferred
// clean-up always runs, and tests can run whole command lines inside their process.
package session
