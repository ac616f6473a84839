// Package jobs has the commands that run and manage jobs: run, ps, logs, wait, stop,
// scale, endpoints, rollback and rebalance.
//
// Each command looks a job's name up once, and uses its id from then on, as the name may
// pass to a newer job in the meantime. Ctrl-C stops only work that the interrupted
// command itself started; otherwise it ends just the waiting.
package jobs
