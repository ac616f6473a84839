package workload

import "cmp"

// The proportions in this file are rounded from Alibaba's cluster-trace-gpu-v2023, in its
// variant gpuspec33 (Weng et al., "Beware of Fragmentation", USENIX ATC 2023; Apache-2.0).

type gpuMachine struct {
	model                  string
	gpus, cores, gibibytes int64
}

var gpuMachines = []share[gpuMachine]{
	{455, gpuMachine{"G2", 8, 96, 384}},
	{335, gpuMachine{"T4", 2, 104, 512}},
	{110, gpuMachine{"P100", 2, 16, 120}},
	{45, gpuMachine{"V100M16", 4, 32, 128}},
	{30, gpuMachine{"G3", 8, 128, 768}},
	{25, gpuMachine{"V100M32", 8, 96, 768}},
}

// gpuRequests have the mean CPU and memory of their class: no GPU, part of one, or 1, 2, 4 or 8.
var gpuRequests = []share[Resources]{
	{133, Resources{17_600, 48 << 30, 0}},
	{13, Resources{6000, 21 << 30, 160}},
	{25, Resources{6000, 21 << 30, 230}},
	{48, Resources{6000, 21 << 30, 320}},
	{110, Resources{6000, 21 << 30, 470}},
	{18, Resources{6000, 21 << 30, 570}},
	{31, Resources{6000, 21 << 30, 650}},
	{132, Resources{6000, 21 << 30, 810}},
	{481, Resources{11_000, 41 << 30, 1000}},
	{2, Resources{17_000, 79 << 30, 2000}},
	{2, Resources{38_000, 166 << 30, 4000}},
	{5, Resources{80_000, 331 << 30, 8000}},
}

// gpuModels are what a request for at most one GPU may run on. A third of them say.
var gpuModels = []share[[]string]{
	{662, nil},
	{183, []string{"T4"}},
	{47, []string{"G2"}},
	{40, []string{"P100"}},
	{26, []string{"V100M16", "V100M32"}},
	{20, []string{"P100", "V100M16", "V100M32"}},
	{12, []string{"G3"}},
	{10, []string{"G2", "P100", "T4", "V100M16", "V100M32"}},
}

// gpuLoad is the part of all GPUs that the live requests ask for. Those that name T4 then ask for more than there is.
const gpuLoad = 0.8

// makeGPU varies each request's CPU and memory in 7 steps. That makes 476 shapes, where
// the trace has 457. Their number matters, as thrifty weighs each of them.
func (w *Workload) makeGPU(live int) {
	d := nodeSeed
	var capacity int64
	for i := range w.Nodes {
		n, m := &w.Nodes[i], draw(&d, gpuMachines)
		n.Resources = Resources{m.cores * 1000, m.gibibytes << 30, m.gpus * WholeGPU}
		n.Labels[Model] = m.model
		capacity += n.GPU
	}
	var apps []share[int]
	for i, models := range gpuModels {
		app := App{Name: "train"}
		if models.value != nil {
			app.Rule = rule(On, Model, models.value...)
		}
		w.Apps = append(w.Apps, app)
		apps = append(apps, share[int]{models.perMille, i})
	}
	var meanGPU float64
	for _, r := range gpuRequests {
		meanGPU += float64(r.value.GPU) * float64(r.perMille) / 1000
	}
	w.Initial = cmp.Or(live, int(gpuLoad*float64(capacity)/meanGPU))
	w.Room, w.PacksGPUs = Tight, true
	w.Request = func(number int) Request {
		d := dice(number)
		r := Request{Resources: draw(&d, gpuRequests)}
		percent := 100 + 5*d.between(-3, 3)
		r.CPU = r.CPU * percent / 100
		r.Memory = (r.Memory >> 20) * percent / 100 << 20
		if r.GPU > 0 && r.GPU <= WholeGPU {
			r.App = draw(&d, apps)
		}
		return r
	}
}
