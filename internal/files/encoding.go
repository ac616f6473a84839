package files

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/wlynxg/chardet/consts"
	"github.com/wlynxg/chardet/probe"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/unicode/norm"
)

// ByteOrderMark starts a file to say that it is Unicode.
const ByteOrderMark = "\ufeff"

// encodingOf leaves the choice to package charset, which goes by a byte-order
// mark, then by the label that it is given, and ends at Windows-1252. Without a
// label it would judge UTF-8 by the first 1,024 bytes, and miss unmarked UTF-16.
//
// chardet's whole detector is no substitute: it takes a short UTF-8 file with one
// accent for Latin-1.
func encodingOf(data []byte, isUTF8 bool) (_ encoding.Encoding, name string) {
	wide := probe.NewUTF1632Probe()
	wide.ExpectedRatio = 0.5 // the default allows too little text beyond Latin-1
	label := ""
	if wide.Feed(data[:min(len(data), SampleSize)]) == consts.FoundItProbingState {
		label = wide.CharSetName()
	} else if isUTF8 {
		label = "utf-8"
	}
	e, name, _ := charset.DetermineEncoding(data, "text/plain; charset="+label)
	return e, name
}

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// decode sets f.Text. It keeps every line at its number.
func (f *File) decode(data []byte) error {
	// One damaged line must not turn the accents of all the others into Windows-1252's.
	valid := bytes.ToValidUTF8(data, nil)
	isWhole := len(valid) == len(data)
	e, name := encodingOf(data, isWhole || bytes.ContainsFunc(valid, isBeyondASCII))
	decoded, err := e.NewDecoder().Bytes(data)
	if err != nil {
		return f.Errorf(0, "%w; save the file again as UTF-8", err)
	}
	text := lineEnds.Replace(string(decoded))
	// Joined files carry a mark at the start of each part, and DOS ends a file with Ctrl-Z.
	text = strings.TrimLeft(strings.ReplaceAll(text, "\n"+ByteOrderMark, "\n"), ByteOrderMark)
	text = strings.TrimSuffix(text, "\x1a")
	nul := strings.IndexByte(text, 0)
	if nul >= 0 {
		return f.Errorf(LineAt(text, nul), "there is a NUL byte, which text never has; remove it, or save the file again as UTF-8 text")
	}
	// A decoder writes RuneError for what it cannot read, but the file may have had one of its own.
	damaged := strings.IndexRune(text, utf8.RuneError)
	if damaged >= 0 && (name != "utf-8" || !isWhole) {
		return f.Errorf(LineAt(text, damaged), "this line is not %s, as the rest of the file seems to be; save the whole file as UTF-8", strings.ToUpper(name))
	}
	at := strings.IndexFunc(text, isBeyondASCII)
	if at >= 0 && !strings.HasPrefix(name, "utf-") {
		first, _ := utf8.DecodeRuneInString(text[at:])
		f.Notef(LineAt(text, at), "this is not UTF-8, so the file is read as %s, with %q here; if that is wrong, save it as UTF-8", name, first)
	}
	f.Text = withoutFence(text)
	return nil
}

func isBeyondASCII(r rune) bool { return r >= utf8.RuneSelf }

// withoutFence blanks the code fence around text that was copied from Markdown.
func withoutFence(text string) string {
	trimmed := strings.TrimSpace(text)
	if !strings.HasPrefix(trimmed, "```") || !strings.HasSuffix(trimmed, "\n```") {
		return text
	}
	start := strings.Index(text, "```")
	return text[:start] + trimmed[strings.IndexByte(trimmed, '\n'):len(trimmed)-len("```")]
}

// LineAt is the number of the line of text that has the byte at offset.
func LineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(offset, len(text))], "\n")
}

// Normalize gives a name or a value the form in which rules match it: trimmed, and in Unicode's NFC.
func Normalize(text string) string { return norm.NFC.String(strings.TrimSpace(text)) }
