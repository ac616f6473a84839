// Package facts gathers what a node says about itself: its capacity, its devices
// and its own attributes.
//
// [Parse] reads the flags into a [Stated]. A [Source] combines that with what
// was stated at earlier starts ([Kept]) and with what it detects, and keeps the
// result up to date. Attributes come from four places, and later ones win:
// detection, INIT_LABELS, --attr, and the attribute script.
//
// A source that fails never keeps the node out of its cluster. It gives a
// warning, and a failed script's last good attributes stay.
//
// GPUs are read again every few seconds. The server knows a GPU only by a short
// name, and this package knows which card each name means; see [Card]. A card
// that fails is reported as unavailable, and keeps its name for its return.
package facts
