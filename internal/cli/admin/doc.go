// Package admin has the commands that run and maintain the cluster itself: start, join,
// token, login, ca, backup, restore and resume.
//
// These commands handle secrets. A stream that is not a terminal may be a log, so a token
// is written to one only where the token is the command's result.
package admin
