// Package undo is the journal behind every trial.
//
// Berth answers "what if?" by doing the real thing and then taking it back. The
// placement engine, the scheduler and the cluster share one Journal. Each has a
// few small functions through which all its changes go, and those record their
// own inverse while a trial is open. All other code is the same in a trial as
// out of one, so a plan cannot disagree with the run.
//
// The alternative, a copy of the state for each question, costs time in
// proportion to the cluster and not to the question. Only a question that turns
// out to be long is moved to a copy.
package undo

import "github.com/berth/berth/internal/grow"

// Journal records how to take changes back. Its zero value is ready, and has no trial open.
type Journal struct {
	steps []func()
	// depth counts the open trials.
	depth   int
	undoing bool
}

// Recording reports whether a change must be passed to [Journal.OnUndo]. Callers
// ask first, so that they allocate no closure outside a trial.
func (j *Journal) Recording() bool { return j.depth > 0 && !j.undoing }

// InTrial reports whether what happens now is part of a trial, or of its undoing.
func (j *Journal) InTrial() bool { return j.depth > 0 }

// OnUndo adds a step to the open trial. Steps run latest first, and are not themselves recorded.
func (j *Journal) OnUndo(step func()) { j.steps = grow.Append(j.steps, step) }

// Try runs trial and undoes what it did, unless it returns true. Trials nest: an
// outer one can still undo what an inner one kept. A trial that panics is undone too.
func (j *Journal) Try(trial func() (keep bool)) (kept bool) {
	mark := len(j.steps)
	j.depth++
	defer func() {
		if !kept {
			j.undoTo(mark)
		}
		j.depth--
		if !kept || j.depth == 0 {
			clear(j.steps[mark:])
			j.steps = j.steps[:mark]
		}
	}()
	return trial()
}

func (j *Journal) undoTo(mark int) {
	j.undoing = true
	for i := len(j.steps) - 1; i >= mark; i-- {
		j.steps[i]()
	}
	j.undoing = false
}

// Forget leaves the changes of the one open trial as they are. It is for state that is about to be thrown away.
func (j *Journal) Forget() {
	if j.depth == 1 {
		j.steps = nil
	}
}

// Suppose runs trial and undoes what it did.
func (j *Journal) Suppose(trial func()) {
	j.Try(func() bool {
		trial()
		return false
	})
}

// Set assigns to a variable, and records its old value.
func Set[T any](j *Journal, variable *T, value T) {
	if j.Recording() {
		before := *variable
		j.OnUndo(func() { *variable = before })
	}
	*variable = value
}
