package sdk

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/berth/berth/affinity"
	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/api/berth/v1/berthv1connect"
	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/job"
)

type vector struct {
	Name    string
	Command []string
	Options options
	Request json.RawMessage
}

// options shadows the fields of a job that the vectors write in another way.
type options struct {
	job.Job
	Image         string
	Mounts        []string
	RegistryLogin job.Login
	Resources     map[string]string
	Affinities    []struct {
		affinity.Rule
		Text string `json:"selector"`
	}
	Limits []struct {
		job.Limit
		Selector string
	}
	Spread []struct {
		job.Spread
		Selector string
	}
	ScheduleTimeoutMs, MatchTimeoutMs        *int64
	TimeLimitMs, StopGraceMs, ReplaceAfterMs int64
	ReadyTimeoutMs                           int64
	NeverReplace, Replace                    bool
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (v vector) job(t *testing.T) job.Job {
	o, j := v.Options, v.Options.Job
	j.Command, j.Hold = v.Command, v.Command == nil
	if o.Image != "" {
		j.Image = &job.Image{Name: o.Image, Mounts: o.Mounts, Login: o.RegistryLogin}
	}
	for name, text := range o.Resources {
		check(t, j.Resources.Set(name, text))
	}
	var err error
	for _, a := range o.Affinities {
		if a.Text != "" {
			a.Rule, err = affinity.ParseRule(a.Word(), a.Text)
			check(t, err)
		}
		j.Affinities = append(j.Affinities, a.Rule)
	}
	match := func(given affinity.Selector, text string) affinity.Selector {
		if text != "" {
			given, err = affinity.ParseSelector(affinity.Instance, text)
			check(t, err)
		}
		return given
	}
	for _, l := range o.Limits {
		l.Match = match(l.Match, l.Selector)
		j.Limits = append(j.Limits, l.Limit)
	}
	for _, s := range o.Spread {
		s.Match = match(s.Match, s.Selector)
		j.Spread = append(j.Spread, s.Spread)
	}
	ms := func(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
	j.TimeLimit, j.StopGrace, j.ReplaceAfter = ms(o.TimeLimitMs), ms(o.StopGraceMs), ms(o.ReplaceAfterMs)
	j.ReadyTimeout = ms(o.ReadyTimeoutMs)
	if o.NeverReplace {
		j.ReplaceAfter = job.Never
	}
	// A Go job has no InvokeOptions to bring it the caller's directory and the 30 seconds.
	if !j.Hold && j.Workdir == "" && j.SubmitDir == "" {
		j.SubmitDir = "/caller"
	}
	if j.NoWait {
		return j
	}
	if o.ScheduleTimeoutMs != nil {
		j.ScheduleTimeout = ms(*o.ScheduleTimeoutMs)
	} else {
		j.MatchTimeout = 30 * time.Second
	}
	if o.MatchTimeoutMs != nil {
		j.MatchTimeout = ms(*o.MatchTimeoutMs)
	}
	return j
}

func (v vector) request(t *testing.T) *berthv1.SubmitRequest {
	request := new(berthv1.SubmitRequest)
	check(t, protojson.Unmarshal(v.Request, request))
	return request
}

func vectors(t *testing.T) (list []vector) {
	data, err := os.ReadFile("vectors.json")
	check(t, err)
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	check(t, decoder.Decode(&list))
	return list
}

type recorder struct {
	berthv1connect.UnimplementedBerthServiceHandler
	sent chan *berthv1.SubmitRequest
}

func (r recorder) Submit(_ context.Context, request *berthv1.SubmitRequest) (*berthv1.SubmitResponse, error) {
	r.sent <- request
	return nil, errors.New("only recorded")
}

func TestGoSendsTheRequestOfEachVector(t *testing.T) {
	r := recorder{sent: make(chan *berthv1.SubmitRequest, 1)}
	_, handler := berthv1connect.NewBerthServiceHandler(r)
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	defer server.Close()
	c, err := client.New(client.Options{Addr: server.URL, Token: token.New("").String()})
	check(t, err)
	defer c.Close()

	for _, v := range vectors(t) {
		t.Run(v.Name, func(t *testing.T) {
			var how []client.ChangeOption
			if v.Options.Replace {
				how = append(how, client.Force())
			}
			if _, err := c.Submit(t.Context(), v.job(t), how...); len(r.sent) == 0 {
				t.Fatalf("nothing was sent: %v", err)
			}
			got := <-r.sent
			got.RequestId = ""

			// Go parses selector text itself, so the vector is read as the server reads it.
			want := v.request(t)
			read, err := wire.DecodeJob(want.Jobs[0])
			check(t, err)
			want.Jobs[0] = wire.EncodeJob(read)
			if !bytes.Contains(v.Request, []byte(`"selector"`)) && !proto.Equal(want, v.request(t)) {
				t.Errorf("the vector is not in its plainest form, which is %v", want)
			}
			// Go may spell out this default.
			if got.Jobs[0].GetPreferredPriority() {
				got.Jobs[0].PreferredPriority = nil
			}
			if !proto.Equal(got, want) {
				t.Errorf("sent %v\nwant %v", got, want)
			}
		})
	}
}

func TestTheVectorsUseEveryFieldOfAJob(t *testing.T) {
	used := map[protoreflect.FieldDescriptor]bool{}
	var note func(protoreflect.Message)
	note = func(m protoreflect.Message) {
		for fields, i := m.Descriptor().Fields(), 0; i < fields.Len(); i++ {
			field := fields.Get(i)
			used[field] = used[field] || m.Has(field)
			if field.IsList() && field.Message() != nil {
				for items, k := m.Get(field).List(), 0; k < items.Len(); k++ {
					note(items.Get(k).Message())
				}
			}
		}
	}
	for _, v := range vectors(t) {
		note(v.request(t).Jobs[0].ProtoReflect())
	}
	for field, seen := range used {
		isTheServers := field.Name() == "image_digest" || field.Name() == "image_platforms"
		if !seen && !isTheServers {
			t.Errorf("no vector sets %s; add one, and the option to every SDK", field.FullName())
		}
	}
}
