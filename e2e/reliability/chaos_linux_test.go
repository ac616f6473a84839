package reliability

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/user"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/server/store/storetest"
)

var (
	kills     = flag.Int("kills", 0, "how many processes TestChaos kills, held to the target for a failover; 0 is the short form")
	chaosSeed = flag.Uint64("seed", 1, "picks TestChaos's victims")
)

const failoverTarget = 10 * time.Second

// site is three members of etcd, three servers and three agents.
type site struct {
	t                        *testing.T
	random                   *rand.Rand
	members, servers, agents []*process
	addresses                []string // of the servers
	admin                    *client.Client
	history                  *history

	killed    map[string]int
	failovers []time.Duration
}

func TestChaos(t *testing.T) {
	s := startSite(t)
	work := startWork(s)
	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	for i := range s.servers {
		one, all := s.client(s.addresses[i]), s.client(slices.Concat(s.addresses[i:], s.addresses[:i])...)
		load.Go(func() { s.history.churn(ctx, one) })
		load.Go(func() { s.history.churn(ctx, all) })
		load.Go(func() { work.submit(ctx, all, i) })
	}

	// One round has every fault. The full form goes on with rounds in random order.
	round := []func(){s.killAgent, s.killMember, s.killFollower, s.killAgent, s.killLeader, s.killMember, s.killAgent, s.killFollower, s.killQuorum}
	for rounds := 0; rounds == 0 || s.kills() < *kills; rounds++ {
		for _, fault := range round {
			before := work.acknowledged()
			eventually(t, "a job was submitted since the last fault", func() bool { return work.acknowledged() > before })
			fault()
		}
		if rounds%4 == 0 {
			s.pauseLeader()
		}
		s.random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
	}
	stop()
	load.Wait()

	for _, p := range slices.Concat(s.members, s.servers, s.agents) {
		if p.exited() {
			t.Errorf("%s exited by itself", p.name)
		}
	}
	work.check()
	s.history.check(s.admin)
	slices.Sort(s.failovers)
	slowest := s.failovers[len(s.failovers)-1]
	t.Logf("%d kills: %v", s.kills(), s.killed)
	t.Logf("from a leader's death to the next commit: median %s, slowest %s", s.failovers[len(s.failovers)/2], slowest)
	if *kills > 0 && slowest > failoverTarget {
		t.Errorf("the target is %s", failoverTarget)
	}
}

func startSite(t *testing.T) *site {
	s := &site{t: t, random: rand.New(rand.NewPCG(*chaosSeed, 0)), killed: map[string]int{}}
	self, err := os.Executable()
	must(t, err)
	account, err := user.Current()
	must(t, err)
	var endpoints, peers, initial []string
	for i := range 3 {
		s.addresses, endpoints, peers = append(s.addresses, freeAddress(t)), append(endpoints, freeAddress(t)), append(peers, freeAddress(t))
		initial = append(initial, fmt.Sprintf("etcd%d=http://%s", i, peers[i]))
	}
	for i := range 3 {
		p := newProcess(t, fmt.Sprint("etcd", i))
		s.members = append(s.members, p.start(self, storetest.MemberName, p.name, p.data(), endpoints[i], peers[i], strings.Join(initial, ",")))
	}
	awaitAll(s.members, "ready\n")
	for i, address := range s.addresses {
		s.servers = append(s.servers, newProcess(t, fmt.Sprint("server", i)).start(
			berth, "start", "--master", "--no-agent", "--listen", address, "--etcd", "http://"+strings.Join(endpoints, ",http://")))
	}
	awaitAll(s.servers, serving)
	s.admin = newClient(t, client.Options{DataDir: s.servers[0].data()})
	s.admin = newClient(t, client.Options{Addr: strings.Join(s.addresses, ","), Token: s.admin.Token(), Timeout: patience})
	_, join, err := s.admin.CreateToken(t.Context(), client.TokenRequest{Name: "join", Role: client.RoleNode})
	must(t, err)
	for i := range 3 {
		p := newProcess(t, fmt.Sprint("n", i))
		s.agents = append(s.agents, p.start(berth, "start", "--join", strings.Join(slices.Concat(s.addresses[i:], s.addresses[:i]), ","),
			"--token", join, "--node-id", p.name, "--resources", fmt.Sprintf("cpu=%d,memory=8Gi", nodeCPUs), "--run-as", account.Username))
	}
	awaitAll(s.agents, "is up")
	s.history = &history{t: t, began: time.Now()}
	return s
}

func awaitAll(processes []*process, pattern string) {
	for _, p := range processes {
		p.await(pattern)
	}
}

// client gives up on a call soon, so that its caller's retries are tested too.
func (s *site) client(addresses ...string) *client.Client {
	return newClient(s.t, client.Options{Addr: strings.Join(addresses, ","), Token: s.admin.Token(), Timeout: 3 * time.Second})
}

func (s *site) kills() (count int) {
	for _, n := range s.killed {
		count += n
	}
	return count
}

// leader is the index of the server that leads.
func (s *site) leader() int {
	info, err := s.admin.Info(s.t.Context())
	must(s.t, err)
	return slices.Index(s.addresses, info.Leader)
}

func (s *site) others(than int) *client.Client {
	return s.client(slices.Delete(slices.Clone(s.addresses), than, than+1)...)
}

// bounce kills processes at a random moment, and starts them again at another.
func (s *site) bounce(kind, ready string, victims ...*process) {
	time.Sleep(time.Duration(s.random.IntN(100)) * time.Millisecond)
	for _, p := range victims {
		if p.exited() {
			s.t.Fatalf("%s exited by itself", p.name)
		}
		p.kill()
		s.killed[kind]++
	}
	time.Sleep(time.Duration(s.random.IntN(400)) * time.Millisecond)
	for _, p := range victims {
		p.start()
	}
	awaitAll(victims, ready)
}

func (s *site) killAgent()  { s.bounce("agents", "is up", s.agents[s.random.IntN(3)]) }
func (s *site) killMember() { s.bounce("etcd members", "ready\n", s.members[s.random.IntN(3)]) }

func (s *site) killQuorum() {
	spared := s.random.IntN(3)
	s.bounce("etcd members", "ready\n", s.members[(spared+1)%3], s.members[(spared+2)%3])
}

func (s *site) killFollower() {
	s.bounce("followers", serving, s.servers[(s.leader()+1+s.random.IntN(2))%3])
}

func (s *site) killLeader() {
	i := s.leader()
	survivors, died := s.others(i), time.Now()
	s.servers[i].kill()
	s.killed["leaders"]++
	s.history.write(survivors, registers[0])
	s.failovers = append(s.failovers, time.Since(died).Round(10*time.Millisecond))
	s.servers[i].start().await(serving)
}

// pauseLeader wakes a leader that has been replaced unawares, with a read and a write waiting for it.
func (s *site) pauseLeader() {
	i := s.leader()
	sleeper := s.client(s.addresses[i])
	s.history.read(sleeper, registers[0]) // so that it has a connection
	s.servers[i].signal(syscall.SIGSTOP)
	s.history.write(s.others(i), registers[0])
	var late sync.WaitGroup
	late.Go(func() { s.history.read(sleeper, registers[0]) })
	late.Go(func() { s.history.write(sleeper, registers[1]) })
	s.history.write(s.others(i), registers[0]) // they are on their way meanwhile
	s.servers[i].signal(syscall.SIGCONT)
	late.Wait()
}
