// Package effort counts the work that the core does, so that it can be bounded.
//
// A clock would bound it too, but then the same commands would not always give
// the same result, and neither the simulation nor a failing seed could be
// replayed. So loops say what they cost, in units of about a nanosecond on a
// present-day core. The figures need to be right only to within a few times.
//
// Changes read the count, and leave the rest of their work for the next slice.
// Questions are abandoned instead: see [Meter.Run].
package effort

// Units of work, by the time that they take.
const (
	Microsecond = 1000
	Millisecond = 1000 * Microsecond
)

// Meter is a running count of work. Its zero value is ready.
type Meter struct {
	spent int64
	// giveUp is asked again once spent has reached askAt. It is nil outside Run.
	giveUp func() bool
	askAt  int64
}

// Spend counts work. It may be called anywhere.
func (m *Meter) Spend(units int) { m.spent += int64(units) }

// Spent is all the work counted so far.
func (m *Meter) Spent() int64 { return m.spent }

// abandoned is the panic that carries a question out of its loops.
type abandoned struct{}

// Checkpoint is where a question can be abandoned. Call it only where every index
// and cache is whole: the undo journal takes back changes, but not half of one.
func (m *Meter) Checkpoint() {
	if m.giveUp != nil && m.spent >= m.askAt {
		m.ask()
	}
}

// Foresee is a Checkpoint for work that is sure to follow. A question
// that could not afford it is abandoned now, and not at the end of its allowance.
func (m *Meter) Foresee(units int) {
	if m.giveUp == nil {
		return
	}
	m.spent += int64(units)
	isHopeless := m.giveUp()
	m.spent -= int64(units)
	if isHopeless {
		panic(abandoned{})
	}
}

func (m *Meter) ask() {
	m.askAt = m.spent + Millisecond
	if m.giveUp() {
		panic(abandoned{})
	}
}

// Run calls question, and abandons it at the first checkpoint after giveUp has
// returned true. The question must make its changes inside a trial.
//
// A panic does the abandoning, as the checkpoints lie many calls deep, in
// functions that have no other way to fail.
func (m *Meter) Run(giveUp func() bool, question func()) (finished bool) {
	m.giveUp, m.askAt = giveUp, m.spent
	defer func() {
		m.giveUp = nil
		cause := recover()
		if _, expected := cause.(abandoned); cause != nil && !expected {
			panic(cause)
		}
	}()
	question()
	return true
}
