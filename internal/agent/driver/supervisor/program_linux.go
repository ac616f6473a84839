package supervisor

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// lookInImage runs a step as the account, in the container's working directory.
func (l *launch) lookInImage(step func() error) error {
	// The whole process may become the account, which could not open the log's next file.
	l.output.mu.Lock()
	defer l.output.mu.Unlock()
	return inRoot(func() error { return l.account.impersonate(l.reenterWorkdir, step) })
}

// explainExec says why the kernel cannot have executed a container's command, or else returns nil.
//
// runc reports that only by a status that any command may have. Looking before the start was
// rejected: it would cost every start, and a wrong guess would refuse a command that works.
func (l *launch) explainExec() (why error) {
	_ = l.lookInImage(func() error { // what cannot be looked at is not blamed
		if err := l.findProgram(); err != nil {
			return err
		}
		why = whyNotExecutable(l.path)
		return nil
	})
	return why
}

func whyNotExecutable(path string) error {
	const headSize = 256 // as much as the kernel reads
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil // a program need not be readable
	}
	defer file.Close()
	head, _ := io.ReadAll(io.NewSectionReader(file, 0, headSize))
	if script, ok := bytes.CutPrefix(head, []byte("#!")); ok {
		words := strings.FieldsFunc(string(script), func(r rune) bool { return r == ' ' || r == '\t' || r == '\n' })
		if len(words) > 0 && isMissing(words[0]) {
			return notFound{fmt.Errorf("the interpreter of %.200q, %q, is missing in the image; check its #! line, and that it has no Windows line ends", path, words[0])}
		}
		return nil
	}
	if len(head) > 0 && !bytes.ContainsRune(head, 0) {
		return notAProgram(path)
	}
	loader := loaderOf(file)
	if loader != "" && isMissing(loader) {
		return notFound{fmt.Errorf("%.200q needs %q, which is missing in the image; link it statically, or use an image with the C library that it was built for", path, loader)}
	}
	return nil
}

// loaderOf gives the dynamic linker that a 64-bit program names, if any. It does without
// [elf.NewFile], which would let a job's file choose how much memory the supervisor takes.
func loaderOf(file io.ReaderAt) string {
	read := func(offset uint64, into any) bool {
		return binary.Read(io.NewSectionReader(file, int64(offset), int64(binary.Size(into))), binary.NativeEndian, into) == nil
	}
	var header elf.Header64
	if !read(0, &header) || string(header.Ident[:4]) != elf.ELFMAG || elf.Class(header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 {
		return ""
	}
	for i := range uint64(header.Phnum) {
		var segment elf.Prog64
		if !read(header.Phoff+i*uint64(header.Phentsize), &segment) || elf.ProgType(segment.Type) != elf.PT_INTERP {
			continue
		}
		name := make([]byte, min(segment.Filesz, syscall.PathMax))
		if read(segment.Off, name) {
			return strings.TrimRight(string(name), "\x00")
		}
	}
	return ""
}

// quoteWords shows where each word of a command ends.
func quoteWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = strconv.Quote(word)
	}
	return strings.Join(quoted, " ")
}
