package files

import (
	"bufio"
	"bytes"
	"io"
	"regexp"
	"strings"
)

// These are what kubectl and Helm print for people. Messages get into a file with 2>&1, or from a CI log.
var (
	kubectlTable   = regexp.MustCompile(`\A\s*(?:NAMESPACE +)?NAME +(?:STATUS +ROLES|READY +STATUS) |\AName: +\S+\n(?:Roles|Namespace): `)
	toolMessages   = regexp.MustCompile(`\A(?:(?:Warning: |WARNING: |[EWI]\d{4} \d\d:|Pulled: |Digest: sha256:).*\n)+`)
	kubectlFailure = regexp.MustCompile(`\A(?:Error from server|error: |Unable to connect to the server|The connection to the server).{0,300}`)
)

// withoutToolMessages blanks the messages before the output, so that its lines keep their numbers.
func (f *File) withoutToolMessages(text *bufio.Reader) *bufio.Reader {
	start, _ := text.Peek(SampleSize)
	messages := toolMessages.Find(start)
	if messages == nil {
		return text
	}
	f.Notef(1, "the messages before the objects are skipped")
	blank := strings.Repeat("\n", bytes.Count(messages, []byte("\n")))
	_, _ = text.Discard(len(messages))
	return bufio.NewReaderSize(io.MultiReader(strings.NewReader(blank), text), SampleSize)
}

// IsKubectlTable reports whether the file is what 'kubectl get' or 'kubectl describe' prints without -o.
func (f *File) IsKubectlTable() bool { return kubectlTable.MatchString(f.Text) }

// CheckKubectlFailure refuses a line that says kubectl failed, since kubectl still prints the objects that it did get.
func (f *File) CheckKubectlFailure(number int, line []byte) error {
	failure := kubectlFailure.Find(line)
	if failure == nil {
		return nil
	}
	return f.Errorf(number, "kubectl failed, so objects may be missing; fix this and save them again: %s", bytes.TrimSpace(failure))
}
