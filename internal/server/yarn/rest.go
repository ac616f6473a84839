package yarn

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/munnerz/goautoneg"

	"connectrpc.com/connect"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/spelling"
)

const clusterPath = "/ws/v1/cluster/"

// changeRoutes take POST for a removal too, as some proxies drop a DELETE's body.
var changeRoutes = map[string]struct {
	operation fleet.Operation
	methods   []string
}{
	"replace-attributes-on-nodes": {fleet.Replace, []string{http.MethodPut}},
	"update-attributes-on-nodes":  {fleet.Update, []string{http.MethodPost}},
	"remove-attributes-on-node":   {fleet.Remove, []string{http.MethodDelete, http.MethodPost}},
	"remove-attributes-on-nodes":  {fleet.Remove, []string{http.MethodDelete, http.MethodPost}},
}

// REST serves the routes under /ws/. It expects the whole path.
func REST(backend Backend) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, clusterPath), "/")
		route, changes := changeRoutes[name]
		id, oneNode := strings.CutPrefix(name, "nodes/")
		switch {
		case changes:
			if allowed(w, r, route.methods...) {
				backend.serveChange(w, r, route.operation)
			}
		case name != "nodes" && !oneNode:
			hint := spelling.Hint(name, append(slices.Collect(maps.Keys(changeRoutes)), "nodes")...)
			if hint == "" {
				hint = "; of YARN's routes, Berth has " + clusterPath + "nodes and those that change attributes"
			}
			WriteError(w, r, http.StatusNotFound, fmt.Errorf("there is no route %.200q%s", r.URL.Path, hint))
		case !allowed(w, r, http.MethodGet, http.MethodHead):
		case oneNode:
			backend.serveNode(w, r, id)
		default:
			backend.serveNodes(w, r)
		}
	})
}

func allowed(w http.ResponseWriter, r *http.Request, methods ...string) bool {
	if slices.Contains(methods, r.Method) {
		return true
	}
	w.Header().Set("Allow", strings.Join(methods, ", "))
	WriteError(w, r, http.StatusMethodNotAllowed, fmt.Errorf("this route does not take %s; use %s", r.Method, methods[0]))
	return false
}

type changeReply struct {
	XMLName  xml.Name `json:"-" xml:"NodesToAttributesMappingResponse"`
	Warnings []string `json:"warnings" xml:"warnings"`
}

func (b Backend) serveChange(w http.ResponseWriter, r *http.Request, operation fleet.Operation) {
	change, err := readChange(w, r)
	if connect.CodeOf(err) == connect.CodeUnavailable { // the server had no room for the body
		WriteError(w, r, http.StatusServiceUnavailable, err)
		return
	} else if err != nil {
		WriteError(w, r, http.StatusBadRequest, err)
		return
	}
	change.Operation = operation
	warnings, err := b.Change(r.Context(), change)
	if err != nil {
		// A 404 here would say that the route is missing.
		WriteError(w, r, statusOf(err, http.StatusBadRequest), err)
		return
	}
	reply(w, r, http.StatusOK, "", changeReply{Warnings: append([]string{}, warnings...)})
}

func readChange(w http.ResponseWriter, r *http.Request) (fleet.Change, error) {
	flags, err := parameter(r, failOnUnknownNodes)
	if err != nil {
		return fleet.Change{}, err
	}
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fleet.Change{}, fmt.Errorf("the body is past the limit of %d MiB; send the nodes in several requests", maxRequest>>20)
	} else if err != nil {
		return fleet.Change{}, fmt.Errorf("the body could not be read: %w", err)
	}
	change, err := parseBody(data, r.Header.Get("Content-Type"))
	if err != nil {
		return change, err
	}
	for _, text := range flags {
		on, err := parseFlag(text)
		if err != nil && text != "" {
			return change, fmt.Errorf("%s: %w", failOnUnknownNodes, err)
		}
		change.FailOnUnknownNodes = change.FailOnUnknownNodes || on || text == ""
	}
	return change, nil
}

// parameter returns the values of a route's one query parameter, if it has one,
// and refuses any other but user.name, which Hadoop's clients always send.
func parameter(r *http.Request, name string) ([]string, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("the query is malformed: %w", err)
	}
	for _, key := range slices.Sorted(maps.Keys(query)) {
		switch {
		case key == name || key == "user.name":
		case name == "":
			return nil, fmt.Errorf("no query parameter %.80q; this route takes none", key)
		default:
			return nil, fmt.Errorf("no query parameter %.80q%s", key, choices(key, name))
		}
	}
	return query[name], nil
}

// choices suggests what to write in place of a word that is not one of the known ones.
func choices(word string, known ...string) string {
	hint := spelling.Hint(word, known...)
	if hint != "" {
		return hint
	}
	return "; use " + strings.Join(known, ", ")
}

func statusOf(err error, notFound int) int {
	switch refusal.ClassOf(err) {
	case 0:
		return http.StatusServiceUnavailable
	case refusal.Denied:
		return http.StatusForbidden
	case refusal.NotFound:
		return notFound
	default:
		return http.StatusBadRequest
	}
}

type remoteException struct {
	XMLName       xml.Name `json:"-" xml:"RemoteException"`
	Exception     string   `json:"exception" xml:"exception"`
	Message       string   `json:"message" xml:"message"`
	JavaClassName string   `json:"javaClassName" xml:"javaClassName"`
}

// WriteError answers with YARN's error body, in the format that r asks for.
func WriteError(w http.ResponseWriter, r *http.Request, status int, err error) {
	class := "org.apache.hadoop.yarn.exceptions.YarnException"
	switch status {
	case http.StatusBadRequest, http.StatusMethodNotAllowed:
		class = "org.apache.hadoop.yarn.webapp.BadRequestException"
	case http.StatusUnauthorized:
		class = "org.apache.hadoop.security.authorize.AuthorizationException"
	case http.StatusForbidden:
		class = "org.apache.hadoop.yarn.webapp.ForbiddenException"
	case http.StatusNotFound:
		class = "org.apache.hadoop.yarn.webapp.NotFoundException"
	}
	reply(w, r, status, "RemoteException", remoteException{
		Exception: class[strings.LastIndexByte(class, '.')+1:], Message: err.Error(), JavaClassName: class,
	})
}

// reply writes body as Accept asks, or else in the request's own format. In
// JSON it goes under root, if there is one.
func reply(w http.ResponseWriter, r *http.Request, status int, root string, body any) {
	offers := []string{"application/json", "application/xml", "text/xml"}
	if strings.Contains(strings.ToLower(r.Header.Get("Content-Type")), "xml") {
		offers[0], offers[1] = offers[1], offers[0]
	}
	format := goautoneg.Negotiate(strings.ToLower(r.Header.Get("Accept")), offers)
	if format == "" {
		format = offers[0]
	}
	w.Header().Set("Content-Type", format+"; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	// A write fails only when the client has gone, and then there is nobody to tell.
	if strings.HasSuffix(format, "xml") {
		_, _ = io.WriteString(w, xml.Header)
		_ = xml.NewEncoder(w).Encode(body)
		return
	}
	if root != "" {
		body = map[string]any{root: body}
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body)
}
