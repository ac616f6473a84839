// Package show turns plans, explanations and the names in them into text, so that the
// same thing reads the same in every command. What only one command prints stays with
// that command.
package show
