package server

import (
	"context"
	"math"
	"net/http"
	"regexp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/berth/berth/internal/cluster"
)

type metrics struct {
	registry   *prometheus.Registry
	calls      *prometheus.CounterVec
	seconds    *prometheus.HistogramVec
	turnedAway *prometheus.CounterVec
}

func newMetrics(s *service) *metrics {
	// The live heap tells a leak from garbage, which Go's usual metrics do not.
	liveHeap := collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/gc/heap/live:bytes$`)}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(collectors.WithGoCollectorRuntimeMetrics(liveHeap)),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		stateCollector{s},
	)
	factory := promauto.With(registry)
	factory.NewGauge(prometheus.GaugeOpts{
		Name: "berth_build_info", Help: "The server's version.", ConstLabels: prometheus.Labels{"version": s.version},
	}).Set(1)
	return &metrics{
		registry: registry,
		calls: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "berth_requests_total", Help: "Calls that this server has answered.",
		}, []string{"method", "code"}),
		seconds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "berth_request_duration_seconds", Help: "Time to answer a call, commit included. Streams and waits are left out.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 16),
		}, []string{"method"}),
		turnedAway: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "berth_requests_turned_away_total", Help: "Requests refused before their body was read.",
		}, []string{"code"}),
	}
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// stateCollector reads the leader at each scrape. A follower leaves the
// cluster's counts out, so that a sum over servers is right.
type stateCollector struct{ *service }

// Describe sends nothing, which lets the set of metrics vary.
func (stateCollector) Describe(chan<- *prometheus.Desc) {}

func (s stateCollector) Collect(out chan<- prometheus.Metric) {
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), kind, value)
	}
	flag := map[bool]float64{true: 1}
	status := s.leader.Status()
	emit(gauge, "berth_leader", "1 if this server leads.", flag[status.Leading], nil)
	emit(gauge, "berth_store_full", "1 while new work is refused for want of room in the store.", flag[status.Full], nil)
	emit(gauge, "berth_queued_requests", "Requests that wait for the writer.", float64(status.Queued), nil)
	emit(gauge, "berth_agent_streams", "Agents that are attached to this server.", float64(s.hub.Streams()), nil)
	emit(counter, "berth_long_questions_total", "Questions that were answered from a copy of the cluster.", float64(status.Copies), nil)
	emit(counter, "berth_commits_total", "Commits made by this server.", float64(status.Commits), nil)
	emit(counter, "berth_committed_bytes_total", "Bytes in those commits.", float64(status.Written), nil)

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var counts cluster.Counts
	var usage *cluster.UsageHistory
	look := func(c *cluster.Cluster) error {
		counts, usage = c.Counts(), c.UsageHistory()
		return nil
	}
	if !status.Leading || s.leader.Do(ctx, look) != nil {
		return
	}
	for state, count := range map[string]int{"up": counts.NodesUp, "down": counts.NodesDown} {
		emit(gauge, "berth_nodes", "Nodes.", float64(count), prometheus.Labels{"state": state})
	}
	for state, count := range map[string]int{"waiting": counts.Waiting, "active": counts.Active} {
		emit(gauge, "berth_instances", "Live instances, without and with a node.", float64(count), prometheus.Labels{"state": state})
	}
	emit(gauge, "berth_jobs", "Live jobs.", float64(counts.Jobs), nil)
	emit(counter, "berth_placements_total", "Instances placed since this server began to lead.", float64(counts.Placed), nil)
	for _, row := range usage.Totals() {
		for resource, hours := range row.Hours {
			// Without rounding, adding in another order could lower the last digit, which would read as a reset.
			seconds := math.Round(hours * 3600)
			labels := prometheus.Labels{"owner": row.Owner, "team": row.Team, "resource": resource}
			emit(counter, "berth_usage_seconds_total", "What instances have held, in seconds times cores, GiB, GPUs or units.", seconds, labels)
		}
	}
}
