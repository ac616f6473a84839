// Package batchlog replays the log of a batch system, to compare how long policies make its jobs wait.
//
// [Read] turns a log in the Standard Workload Format, or the output of Slurm's sacct, into
// a [Log]: jobs in order of submission, and a machine of identical processors.
// [Log.Compare] then runs it under each policy, on a virtual clock.
//
// A policy is given what a scheduler could have known: who submitted each job, when, how
// wide it is and how long it asked to run. True run times stay in the clock, which tells
// the policy of an ending only when it happens.
//
// The policy "berth" is the product's own scheduler. "easy" and "fcfs" are references that
// only count processors. They share no code with it, so a fault in the scheduler cannot move
// the figures that it is compared with. Nor is any policy trusted: a schedule is audited
// against the log before it is measured.
package batchlog
