// Package jobflags makes jobs from the flags and files that run, plan and explain share.
//
// Flags override files, but are parsed before the files are read. So each flag only
// records what was typed, along with a function that applies it to a job. [Read] then
// applies every given flag to every job, in the order of declaration, and validates the
// result. Binding flags straight to a job's fields would be simpler, but could not tell
// "not given" from "given as zero".
//
// A new job field needs one declaration in flags.go.
package jobflags
