// Package reliability tests real processes under faults, floods and load, on Linux.
// Each test has a short form, and flags for the full one; see docs/project/reliability.md.
package reliability
