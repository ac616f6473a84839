// Package web serves the console's files. They hold no data: the pages ask the
// API for all that they show, so anyone may fetch them.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

// Prefix starts the path of every file but the page itself, which is at "/".
const Prefix = "/static/"

// policy also forbids every way of turning a string into markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes does not come from the system's table, which can be wrong about scripts.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

//go:embed static
var static embed.FS

type file struct {
	contentType, tag string
	data             []byte
}

func newFile(name string, data []byte) file {
	return file{contentTypes[path.Ext(name)], fmt.Sprintf(`"%x"`, sha256.Sum256(data)), data}
}

// files is by URL path.
var files = sync.OnceValue(func() map[string]file {
	all := map[string]file{}
	// Named in the page, the modules load side by side and not import by import.
	var preloads strings.Builder
	err := fs.WalkDir(static, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := static.ReadFile(name)
		if all["/"+name] = newFile(name, data); path.Ext(name) == ".js" {
			fmt.Fprintf(&preloads, "<link rel=\"modulepreload\" href=\"/%s\">\n", name)
		}
		return err
	})
	if err != nil {
		panic(err) // reading what is embedded cannot fail
	}
	const page = Prefix + "index.html"
	all["/"] = newFile(page, bytes.Replace(all[page].data, []byte("</head>"), []byte(preloads.String()+"</head>"), 1))
	delete(all, page)
	return all
})

// Serve answers a GET of "/" or of a path under Prefix.
func Serve(w http.ResponseWriter, r *http.Request) {
	f, ok := files()[r.URL.Path]
	if !ok {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", f.contentType)
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", f.tag)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(f.data))
}
