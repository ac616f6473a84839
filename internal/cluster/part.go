package cluster

import "unsafe"

// A part is a group of a record's fields that most records leave at zero. The record embeds a pointer to
// it, and all such records point at one blank. So the fields read like any others, and cost no memory.
//
// Nothing may be written to a blank. The ledger's edits lend the record a spare part, which it keeps only if
// something has been written there. Any other writer must first give the record a part of its own.
// [mustBeBlank] catches one that has not.
type part[T any] struct{ spare *T }

var blanks struct {
	JobEndings
	JobExtras
	InstanceEnding
	InstanceExtras
	lists         jobLists
	versionExtras versionExtras
}

// spares has a part of each kind for the next edit.
type spares struct {
	jobEndings     part[JobEndings]
	jobExtras      part[JobExtras]
	instanceEnding part[InstanceEnding]
	instanceExtras part[InstanceExtras]
}

func (s *spares) editJob(r *JobRecord, change func()) {
	hasEndings, hasExtras := s.jobEndings.lend(&r.JobEndings, &blanks.JobEndings), s.jobExtras.lend(&r.JobExtras, &blanks.JobExtras)
	change()
	if !hasEndings {
		s.jobEndings.takeBack(&r.JobEndings, &blanks.JobEndings)
	}
	if !hasExtras {
		s.jobExtras.takeBack(&r.JobExtras, &blanks.JobExtras)
	}
}

func (s *spares) editInstance(r *InstanceRecord, change func()) {
	hasEnding, hasExtras := s.instanceEnding.lend(&r.InstanceEnding, &blanks.InstanceEnding), s.instanceExtras.lend(&r.InstanceExtras, &blanks.InstanceExtras)
	change()
	if !hasEnding {
		s.instanceEnding.takeBack(&r.InstanceEnding, &blanks.InstanceEnding)
	}
	if !hasExtras {
		s.instanceExtras.takeBack(&r.InstanceExtras, &blanks.InstanceExtras)
	}
}

// lend reports whether the record had a part of its own already.
func (p *part[T]) lend(field **T, blank *T) (hadOwn bool) {
	switch {
	case *field != blank:
		return true
	case p.spare == nil:
		*field = new(T)
	default:
		*field, p.spare = p.spare, nil
	}
	return false
}

func (p *part[T]) takeBack(field **T, blank *T) {
	if isSame(*field, blank) {
		*field, p.spare = blank, *field
	}
}

// isSame compares memory, as parts have lists and so no ==. A false no costs only a part that was not needed.
func isSame[T any](a, b *T) bool {
	size := unsafe.Sizeof(*a)
	return unsafe.String((*byte)(unsafe.Pointer(a)), size) == unsafe.String((*byte)(unsafe.Pointer(b)), size)
}

// own gives a field a part that it may write to, and returns that.
func own[T any](field **T, blank *T) *T {
	if *field == blank {
		*field = new(T)
	}
	return *field
}

func clonePart[T any](from, blank *T) *T {
	if from == nil || from == blank || isSame(from, blank) {
		return blank
	}
	return new(*from)
}

// With returns r with copies of some parts. One that is nil counts as zero.
func (r JobRecord) With(endings *JobEndings, extras *JobExtras) JobRecord {
	r.JobEndings, r.JobExtras = clonePart(endings, &blanks.JobEndings), clonePart(extras, &blanks.JobExtras)
	return r
}

// With is as for a [JobRecord].
func (r InstanceRecord) With(ending *InstanceEnding, extras *InstanceExtras) InstanceRecord {
	r.InstanceEnding, r.InstanceExtras = clonePart(ending, &blanks.InstanceEnding), clonePart(extras, &blanks.InstanceExtras)
	return r
}

func (r JobRecord) clone() JobRecord { return r.With(r.JobEndings, r.JobExtras) }

func (r InstanceRecord) clone() InstanceRecord { return r.With(r.InstanceEnding, r.InstanceExtras) }

// writable is for a record that is yet to be launched.
func (r InstanceRecord) writable() InstanceRecord {
	r.InstanceEnding, r.InstanceExtras = &InstanceEnding{}, &InstanceExtras{}
	return r
}

// mustBeBlank stops the server before it stores a write that has reached every record.
func mustBeBlank() {
	var zero [unsafe.Sizeof(blanks)]byte
	if *(*[unsafe.Sizeof(blanks)]byte)(unsafe.Pointer(&blanks)) != zero {
		panic("cluster: a record was changed outside an edit")
	}
}
