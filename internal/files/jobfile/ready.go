package jobfile

import (
	"github.com/berth/berth/internal/files/document"
)

var ready = document.Codec[string]{Read: readReady, Write: document.Text.Write}

// readReady refuses the map that a probe is in other tools' files, and says how to write it here.
func readReady(o document.Object, key string) string {
	v := o.Get(key)
	if v == nil {
		return ""
	}
	const forms = "http:PORT/PATH, tcp:PORT or exec:COMMAND"
	if v.Kind == document.MapKind || v.Kind == document.ListKind {
		o.Failf(o.LineOf(key), "ready is one piece of text; write %s, with no space after the colon", forms)
		return ""
	}
	probe := document.Text.Read(o, key)
	if probe == "" {
		o.Failf(o.LineOf(key), "ready is empty; write %s, or drop the line", forms)
	}
	return probe
}
