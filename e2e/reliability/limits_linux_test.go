package reliability

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
)

// memoryCap, in MiB, is set with ulimit, so a server that passes it dies.
const memoryCap = 1536

const api = "/berth.v1.BerthService/"

type capped struct {
	*process
	admin *client.Client
}

func startCapped(t *testing.T) capped {
	p, admin := startServer(t, "sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$@"`, memoryCap<<10), "sh")
	t.Cleanup(func() {
		if p.exited() {
			t.Fatal("the server died")
		}
		t.Logf("peak memory: %d MiB", p.memory("VmHWM"))
	})
	return capped{p, admin}
}

// open sends JSON, unless headers, in pairs, say otherwise. It states no length, so the server must count.
func (s capped) open(path, body string, headers ...string) (*http.Response, error) {
	r, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.admin.Addr()+path, io.NopCloser(strings.NewReader(body)))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer "+s.admin.Token())
	r.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	transport := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true}
	transport.Protocols.SetUnencryptedHTTP2(true)
	s.t.Cleanup(transport.CloseIdleConnections)
	return transport.RoundTrip(r)
}

// post returns the status and the body, or else the error.
func (s capped) post(path, body string, headers ...string) string {
	reply, err := s.open(path, body, headers...)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return fmt.Sprintf("%d %s", reply.StatusCode, text)
}

// list repeats an item, in which # is its number.
func list(count int, item string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = io.WriteString(w, text)
	w.Close()
	return packed.String()
}

// emptyRules is the request of the least bytes for the most memory: one job with so many rules.
func emptyRules(count int) string {
	return string(protowire.AppendBytes([]byte{1<<3 | 2}, bytes.Repeat([]byte{10<<3 | 2, 0}, count)))
}

func TestInputPastEachLimitIsRefused(t *testing.T) {
	t.Parallel()
	s := startCapped(t)
	x := func(bytes int) string { return strings.Repeat("x", bytes) }
	job := func(fields string) string { return `{"jobs": [{"hold": true, ` + fields + `}]}` }
	rule := func(operators string) string {
		return `{"kind": "RESOURCE", "type": "REQUIRED", "operators": [` + operators + `]}`
	}
	values := func(count int, value string) string {
		return job(`"affinities": [` + rule(`{"op": "LABEL_IN", "key": "k", "values": [`+list(count, `"`+value+`"`)+`]}`) + `]`)
	}
	attributes := func(list string) string {
		return `{"change": {"operation": "update", "nodes": [{"node": "n1", "attributes": [` + list + `]}]}}`
	}
	const exists, yarn = `{"op": "LABEL_EXISTS", "key": "k#"}`, "/ws/v1/cluster/update-attributes-on-nodes"
	entities := `<!ENTITY e0 "` + x(100) + `">`
	for i := range 9 {
		entities += fmt.Sprintf(`<!ENTITY e%d "%s">`, i+1, strings.Repeat(fmt.Sprintf("&e%d;", i), 10))
	}
	for _, c := range []struct {
		limit, path, body, want string
		headers                 []string
	}{
		{"64 MiB a request", api + "Submit", job(`"name": "` + x(64<<20) + `"`), "67108864", nil},
		{"64 MiB, unpacked", api + "Submit", gzipped(x(65 << 20)), "67108864", []string{"Content-Encoding", "gzip"}},
		{"64 MiB for YARN", yarn, x(64<<20 + 1), "limit of 64 MiB", nil},
		{"1 MiB a wait", api + "Wait", `{"job": "` + x(1<<20) + `"}`, "limit of 1 MiB", nil},
		{"values a request", api + "Submit", emptyRules(5_000_000), "limit of 5000000", []string{"Content-Type", "application/proto"}},
		{"objects a request", api + "Submit", emptyRules(1_500_000), "limit of 1500000", []string{"Content-Type", "application/proto"}},
		{"objects in JSON", api + "Submit", job(`"affinities": [{}` + strings.Repeat(",{}", 1_500_000) + `]`), "limit of 1500000", nil},
		{"nodes", api + "AddNodes", `{"nodes": [` + list(100_001, `{"id": "n#"}`) + `]}`, "limit of 100000", nil},
		{"attributes a node", api + "ChangeAttributes", attributes(list(1025, `{"name": "a#"}`)), "limit is 1024", nil},
		{"bytes a name", api + "ChangeAttributes", attributes(`{"name": "` + x(513) + `"}`), "limit is 512", nil},
		{"bytes a value", api + "ChangeAttributes", attributes(`{"name": "a", "value": "` + x(1025) + `"}`), "limit is 1024", nil},
		{"bytes a node", api + "ChangeAttributes", attributes(list(1024, `{"name": "a#", "value": "`+x(1024)+`"}`)), "limit is 1 MiB", nil},
		{"instances a job", api + "Submit", job(`"count": 100001`), "limit of 100000", nil},
		{"labels a job", api + "Submit", job(`"labels": [` + list(257, `"l#"`) + `]`), "limit is 256", nil},
		{"rules a job", api + "Submit", job(`"affinities": [` + list(4097, rule(exists)) + `]`), "limit is 4096", nil},
		{"operators a rule", api + "Submit", job(`"affinities": [` + rule(list(65, exists)) + `]`), "limit is 64", nil},
		{"values a job", api + "Submit", values(32_769, "v#"), "limit is 32768", nil},
		{"command and environment", api + "Submit", job(`"env": {"A": "` + x(100<<10) + `"}`), "limit is 100 KiB", nil},
		{"bytes a job", api + "Submit", values(2000, x(1000)+"#"), "limit is 1 MiB", nil},
		{"live instances", api + "Submit", `{"jobs": [` + list(11, `{"hold": true, "count": 100000}`) + `]}`, "limit of 1000000", nil},
		{"live instances in a plan", api + "Plan", `{"jobs": [` + list(1000, `{"hold": true, "count": 100000}`) + `]}`, "limit of 200000", nil},
		{"XML's entities", yarn, `<!DOCTYPE a [` + entities + `]><a>&e9;</a>`, "DOCTYPE", []string{"Content-Type", "application/xml"}},
	} {
		began := time.Now()
		if got := s.post(c.path, c.body, c.headers...); !strings.HasPrefix(got, "4") || !strings.Contains(got, c.want) || len(got) > 1000 {
			t.Errorf("%s: got %.300s\nwant a short refusal with %q", c.limit, got, c.want)
		}
		t.Logf("%s: %s", c.limit, time.Since(began).Round(time.Millisecond))
	}
	if events, err := client.Collect(s.admin.Events(t.Context(), client.EventQuery{})); err != nil || len(events) > 0 {
		t.Errorf("the refusals left %v, %v", events, err)
	}
}

func TestAFloodOfLargeRequestsIsTurnedAwayAndSmallOnesGoOn(t *testing.T) {
	t.Parallel()
	s := startCapped(t)
	spaces := strings.Repeat(" ", 60<<20) + `{"jobs": [{"count": -1}]}`
	for _, c := range []struct {
		body, want string
		headers    []string
	}{
		{spaces, "is not between", nil},
		{gzipped(spaces), "is not between", []string{"Content-Encoding", "gzip"}},
		{emptyRules(1_499_000), "limit is 4096", []string{"Content-Type", "application/proto"}},
	} {
		var flood sync.WaitGroup
		for range 32 {
			flood.Go(func() {
				if got := s.post(api+"Submit", c.body, c.headers...); !strings.Contains(got, c.want) && !strings.HasPrefix(got, `503 {"code":"unavailable","message":"other large`) {
					t.Errorf("in a flood: %.300s", got)
				}
				if got := s.post(api+"GetInfo", "{}"); !strings.HasPrefix(got, "200") {
					t.Errorf("a small call in a flood: %.300s", got)
				}
			})
		}
		flood.Wait()
		eventually(t, "a large request was taken again", func() bool {
			return s.exited() || strings.Contains(s.post(api+"Submit", c.body, c.headers...), c.want)
		})
	}
}

func TestReadersThatStallHoldUpNobodyAndCatchUp(t *testing.T) {
	t.Parallel()
	s := startCapped(t)
	must(t, s.admin.AddNodes(t.Context(), []fleet.Node{{ID: "n1"}}, nil))
	var stalled []io.Reader
	for range 4 {
		reply, err := s.open(api+"Watch", "\x00\x00\x00\x00\x02{}", "Content-Type", "application/connect+json")
		must(t, err)
		defer reply.Body.Close()
		stalled = append(stalled, reply.Body)
	}
	// Each change is an update of over 1 MiB, many times what a connection buffers in all.
	const changes = 60
	attributes := make([]fleet.Attribute, 500)
	for n := range changes {
		for i := range attributes {
			attributes[i] = fleet.Attribute{Name: fmt.Sprint("a", i), Value: fmt.Sprintf("change%d.%s", n+1, strings.Repeat("x", 1000))}
		}
		_, err := s.admin.ChangeAttributes(t.Context(), fleet.Change{Operation: fleet.Update, Nodes: []fleet.NodeAttributes{{Node: "n1", Attributes: attributes}}})
		must(t, err)
	}
	for _, stream := range stalled {
		updates := 0
		for update := []byte(nil); !bytes.Contains(update, fmt.Appendf(nil, "change%d.", changes)); updates++ {
			var head [5]byte
			_, err := io.ReadFull(stream, head[:])
			must(t, err)
			update = make([]byte, binary.BigEndian.Uint32(head[1:]))
			_, err = io.ReadFull(stream, update)
			must(t, err)
		}
		if updates > changes/2 {
			t.Errorf("the server kept %d updates for a reader that had stalled, where it should join them", updates)
		}
	}
}
