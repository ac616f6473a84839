// Package jobfile reads job files, and gives cluster files the same spelling of a job.
//
// A job file is YAML or JSON that holds one job, a list of jobs, or several
// documents. Each job is validated as it is read, so that an error has its line.
//
// To add a field to the format, add one entry to the schema in fields.go and
// one row to docs/reference/files.md. The entry reads the field, writes it into
// snapshots, and offers its name when a user misspells it. Package clusterfile
// has tests that fail if a field of job.Job is lost in a round trip, or is
// missing from the page.
package jobfile
