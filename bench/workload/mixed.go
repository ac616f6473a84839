package workload

import (
	"cmp"
	"strconv"
)

const (
	// instancesPerApp keeps an app's size the same at any load.
	instancesPerApp = 35
	// databases are the first requests, each for one of the first nodes. Neither
	// ever goes away, so a rule that needs a database can always be met.
	databases = 6
	// waitingPerNode is the depth of the backlog.
	waitingPerNode = 4
)

// makeMixed makes a fleet of many sizes, and requests that are each of a random app and one of 640 sizes.
func (w *Workload) makeMixed(running int) {
	w.varyNodes()
	w.Initial = cmp.Or(running, len(w.Nodes))
	w.varyRequests(func(d *dice) Resources {
		return Resources{CPU: 50 * d.between(1, 20), Memory: 64 << 20 * d.between(1, 32)}
	})
}

// makeBacklog is makeMixed with far more work than fits, from many owners, and hardly two requests of the same size.
func (w *Workload) makeBacklog(live int) {
	const leastCPU, mostCPU = 1000, 16000
	w.varyNodes()
	var cpu int64
	for _, n := range w.Nodes {
		cpu += n.CPU
	}
	fitting := int(cpu / ((leastCPU + mostCPU) / 2))
	w.Initial = cmp.Or(live, fitting+waitingPerNode*len(w.Nodes))
	w.Room, w.Owners = Full, 50
	w.varyRequests(func(d *dice) Resources {
		cpu := d.between(leastCPU, mostCPU)
		mebibytesPerCore := d.between(1024, 3072)
		return Resources{CPU: cpu, Memory: cpu * mebibytesPerCore / 1000 << 20}
	})
}

func (w *Workload) varyNodes() {
	d := nodeSeed
	for i := range w.Nodes {
		n := &w.Nodes[i]
		cores := pick[int64](&d, 2, 4, 8, 12, 16, 32, 48, 64)
		n.CPU, n.Memory = cores*1000, cores*pick[int64](&d, 2, 4, 8)<<30
		n.Labels[Disk] = pick(&d, "ssd", "hdd", "hdd")
		if i < databases {
			n.Labels[Database] = database(i)
		}
	}
}

func (w *Workload) varyRequests(size func(*dice) Resources) {
	w.Lasting = databases
	for i := range databases {
		w.Apps = append(w.Apps, App{database(i), rule(On, Database, database(i))})
	}
	d := appSeed
	apps := max(w.Initial/instancesPerApp, 1)
	for i := range apps {
		name := "app-" + strconv.Itoa(i)
		w.Apps = append(w.Apps, App{name, pick(&d,
			Rule{},
			Rule{},
			rule(On, ByZone, zone(d.roll(3))),
			rule(On, ByRack, rack(d.roll(racks))),
			rule(On, Disk, "ssd"),
			rule(NotWith, ByNode, name),
			rule(With, ByZone, database(d.roll(databases))),
			rule(PreferWith, pick(&d, ByNode, ByRack), name),
			rule(PreferNotWith, pick(&d, ByNode, ByRack), name),
			rule(Spread, ByZone, name),
		)})
	}
	w.Request = func(number int) Request {
		if number < databases {
			return Request{number, Resources{CPU: 500, Memory: 1 << 30}}
		}
		d := dice(number)
		return Request{databases + d.roll(apps), size(&d)}
	}
}

func database(i int) string { return "db-" + strconv.Itoa(i) }
