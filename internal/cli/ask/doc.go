// Package ask has the commands that look at a cluster: explain, plan, replay, events,
// snapshot and ui.
//
// Explain and plan put their question to a live server, to a cluster file, or to a
// Kubernetes dump. All three answer with the same scheduler and the same report types,
// so the commands do not care which it is.
package ask
