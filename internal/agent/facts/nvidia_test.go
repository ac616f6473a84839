package facts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const (
	smiQuery = "--query-gpu=index,uuid,memory.total,driver_version,pstate,mig.mode.current,name --format=csv,noheader,nounits"
	a100     = "NVIDIA A100-SXM4-80GB"
	a100s    = "gpu.driver:VERSION=550.127.08 gpu.memory:NUMBER=80Gi gpu.model:STRING=" + a100 + " gpu.vendor:STRING=nvidia"
)

// smi installs an nvidia-smi with these cards, in the order of their indexes. A
// card is a letter, which gives the UUID GPU-letter, and then perhaps its state:
//
//	lost            off the bus; the query then prints only the error, and -L goes on
//	reset           needs a reset
//	busy            has a process
//	l4              is of a smaller model
//	mig SLICE...    is in MIG mode, with slices whose UUIDs are MIG-SLICE
func (b *box) smi(cards ...string) {
	var rows, list, busy, alone string
	status := 0
	for index, card := range cards {
		words := strings.Fields(card)
		uuid, pstate, mode, memory, model := "GPU-"+words[0], "P0", "Disabled", 81920, a100
		var parts string
		switch append(words, "")[1] {
		case "lost":
			list += "Unable to determine the device handle for gpu 0000:18:00.0: Unknown Error\n"
			status = 255
			continue
		case "reset":
			pstate = "[GPU requires reset]"
		case "busy":
			busy += uuid + "\n"
		case "l4":
			mode, memory, model = "[N/A]", 23034, "NVIDIA L4"
		case "mig":
			mode = "Enabled"
			for i, slice := range words[2:] {
				parts += fmt.Sprintf("  MIG 3g.40gb     Device %2d: (UUID: MIG-%s)\n", i, slice)
			}
		}
		row := fmt.Sprintf("%d, %s, %d, 550.127.08, %s, %s, %s\n", index, uuid, memory, pstate, mode, model)
		rows += row
		alone += fmt.Sprintf("'%s -i %s') printf '%s';;\n", smiQuery, uuid, row)
		list += fmt.Sprintf("GPU %d: %s (UUID: %s)\n%s", index, model, uuid, parts)
	}
	switch {
	case status != 0:
		rows = "Unable to determine the device handle for GPU0000:18:00.0: Unknown Error\n"
	case len(cards) == 0:
		rows, list, status = "No devices were found\n", "No devices found.\n", 6
	}
	b.program("nvidia-smi", fmt.Sprintf(`case "$*" in
		'%s') printf '%s'; exit %d;;
		-L) printf '%s'; exit %[3]d;;
		'--query-compute-apps=gpu_uuid --format=csv,noheader') printf '%[5]s';;
		%s*) exit 2;;
		esac`, smiQuery, rows, status, list, busy, alone))
}

// offers waits until the node has just these GPUs, written as NAME=WHAT-A-JOB-IS-TOLD, and warnings with these parts.
func (b *box) offers(want string, warnings ...string) {
	b.Helper()
	for timeout := time.After(time.Minute); ; {
		n := b.source.Node()
		var have []string
		for _, name := range n.Devices["gpu"] {
			env := b.source.GPUVariables([]string{name})
			told := env[cudaVisible]
			if env[rocrVisible] != "" {
				told = "amd:" + env[rocrVisible]
			}
			have = append(have, name+"="+told)
		}
		if strings.Join(have, " ") == want && n.Resources.GPU == int64(len(have))*1000 && slices.EqualFunc(n.Warnings, warnings, strings.Contains) {
			return
		}
		select {
		case <-b.source.Changed():
		case <-timeout:
			b.Fatalf("have %s (%v) with %q, want %s with %q", have, n.Resources, n.Warnings, want, warnings)
		}
	}
}

// launch starts an instance on the named GPUs.
func (b *box) launch(names ...string) {
	env := b.source.GPUVariables(names)
	env[heldGPUs] = strings.Join(names, ",")
	b.runs(env)
}

// runs says which instances are running from now on.
func (b *box) runs(environments ...map[string]string) { b.running.Store(&environments) }

// released is an instance as the first release started it.
func released(names string) map[string]string {
	return map[string]string{heldGPUs: names, cudaVisible: names}
}

func TestWhichGPUsAreOffered(t *testing.T) {
	const unset = "unset"
	four := []string{"a1", "b2", "c3", "d4"}
	device := func(text string) Flags { return Flags{Devices: []string{text}} }
	for name, c := range map[string]struct {
		cards    []string
		visible  string
		flags    Flags
		want     string
		warnings []string
	}{
		"all":                 {four, unset, Flags{}, "0=GPU-a1 1=GPU-b2 2=GPU-c3 3=GPU-d4", nil},
		"by number":           {four, unset, device("gpu=3,2"), "2=GPU-c3 3=GPU-d4", nil},
		"by UUID":             {four, unset, device("gpu=GPU-B,GPU-d4"), "1=GPU-b2 3=GPU-d4", nil},
		"a wrong number":      {four, unset, device("gpu=3,4"), "3=GPU-d4", []string{`--device gpu names "4"`}},
		"a count":             {four, unset, Flags{Resources: "gpu=1"}, "0=GPU-a1", nil},
		"too high a count":    {four[:1], unset, Flags{Resources: "gpu=2"}, "0=GPU-a1", []string{"has only 1 to offer"}},
		"none wanted":         {[]string{"a1", "b2 lost"}, unset, Flags{Resources: "gpu=0"}, "", nil},
		"visible":             {four, "3, GPU-b", Flags{}, "1=GPU-b2 3=GPU-d4", nil},
		"visible, up to -1":   {four, "0,2,-1,1", Flags{}, "0=GPU-a1 2=GPU-c3", nil},
		"none visible":        {four, "", Flags{}, "", nil},
		"none, as Slurm says": {four, "NoDevFiles", Flags{}, "", nil},
		"visible and counted": {four, "2,3", Flags{Resources: "gpu=1"}, "2=GPU-c3", nil},
		"named but hidden":    {four, "2,3", device("gpu=1,2"), "2=GPU-c3", []string{`names "1", which is not one of the GPUs that the agent may use (2,3)`}},
		"made up":             {four, unset, Flags{Devices: []string{"gpu=7"}, Imaginary: true}, "7=7", nil},
		"undetected":          {nil, unset, device("gpu=3,5"), "3=3 5=5", []string{"exit status 6"}},
		"undetected, visible": {nil, "2,3", Flags{Resources: "gpu=2"}, "2=2 3=3", []string{"exit status 6"}},
		"lost from the start": {[]string{"a1 lost", "b2"}, unset, Flags{}, "1=GPU-b2", []string{"handle for GPU0000:18:00.0"}},
		"in need of a reset":  {[]string{"a1 reset", "b2"}, unset, Flags{}, "1=GPU-b2", []string{"gpu=0 (GPU-a1) is out of use: nvidia-smi says [GPU requires reset]"}},
		"MIG":                 {[]string{"a1 mig x y", "b2 mig z"}, unset, Flags{}, "0:0=MIG-x 0:1=MIG-y 1:0=MIG-z", nil},
		"MIG, picked":         {[]string{"a1 mig x y", "b2 mig z", "c3"}, unset, device("gpu=0:1,1"), "0:1=MIG-y 1:0=MIG-z", nil},
		"MIG, visible":        {[]string{"a1 mig x y"}, "MIG-y", Flags{}, "0:1=MIG-y", nil},
		"MIG without slices":  {[]string{"a1 mig", "b2"}, unset, Flags{}, "1=GPU-b2", []string{"gpu=0 (GPU-a1) is out of use: it is in MIG mode"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t)
			if c.visible != unset {
				t.Setenv(cudaVisible, c.visible)
			}
			b.smi(c.cards...)
			b.start(c.flags)
			b.offers(c.want, c.warnings...)
		})
	}
}

func TestGPUAttributesHoldForEveryDevice(t *testing.T) {
	b := newBox(t)
	has := func(flags Flags, want string) {
		t.Helper()
		for _, a := range b.start(flags).Attributes {
			if !Detects(a.Name) {
				t.Errorf("%s is detected, and Detects denies it", a.Name)
			}
		}
		if got := gpuFacts(b.source.Node()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	b.smi("a", "b", "c l4", "d mig x y")
	has(Flags{}, "gpu.count:NUMBER=5 gpu.driver:VERSION=550.127.08 gpu.memory:NUMBER=23034Mi gpu.vendor:STRING=nvidia")
	b.await("", "several models")
	has(Flags{Devices: []string{"gpu=0,1"}}, "gpu.count:NUMBER=2 "+a100s)
	has(Flags{Devices: []string{"gpu=3"}},
		"gpu.count:NUMBER=2 gpu.driver:VERSION=550.127.08 gpu.memory:NUMBER=40G gpu.model:STRING="+a100+" MIG 3g.40gb gpu.vendor:STRING=nvidia")
	b.program("nvidia-smi", "echo '0, GPU-e, [N/A], 580.126.09, P0, [N/A], NVIDIA GB10'")
	has(Flags{Devices: []string{""}}, "gpu.count:NUMBER=1 gpu.driver:VERSION=580.126.09 gpu.model:STRING=NVIDIA GB10 gpu.vendor:STRING=nvidia")
}

func TestEachGPUsUUIDIsAnAttribute(t *testing.T) {
	b := newBox(t)
	b.smi("a", "b mig x y", "left-out")
	b.start(Flags{Devices: []string{"gpu=0,1"}})
	b.smi("b mig x y", "left-out")
	b.offers("1:0=MIG-x 1:1=MIG-y", "gpu=0 (GPU-a) is out of use", "keep their names")
	want := "gpu.uuid.0:STRING=GPU-a gpu.uuid.1:STRING=GPU-b gpu.uuid.1.0:STRING=MIG-x gpu.uuid.1.1:STRING=MIG-y"
	if got := pick(b.source.Node(), "gpu.uuid."); got != want {
		t.Errorf("got %s", got)
	}
}

func TestContainersGetTheirCardsByUUID(t *testing.T) {
	b := newBox(t)
	b.smi("a", "b", "c mig x y")
	b.start(Flags{})
	got := b.source.CDIDevices([]string{"1", "2:1"})
	if want := []string{"nvidia.com/gpu=GPU-b", "nvidia.com/gpu=MIG-y"}; !slices.Equal(got, want) || b.source.CDIDevices(nil) != nil {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOddOutputHidesNoOtherCard(t *testing.T) {
	const row = "echo '1, GPU-b, 81920, 550.127.08, P0, Disabled, A100, with a comma'"
	for text, warnings := range map[string][]string{
		"echo 'Unable to determine the device handle for GPU0: 0000:18:00.0: Unknown Error'; " + row:   {"handle for GPU0"},
		"echo 'Unable to determine the device handle for GPU0: Unknown Error'; " + row + "; exit 15":   {`exit status 15, after printing "Unable`},
		"echo '0, [GPU is lost], [GPU is lost], 550.127.08, [GPU is lost], [N/A], [N/A]'; echo;" + row: {"[GPU is lost]"},
		row + "; echo 'WARNING: infoROM is corrupted at gpu 0000:0B:00.0'":                             nil,
		row + "; echo 'WARNING: infoROM is corrupted at gpu 0000:0B:00.0'; exit 14":                    {"infoROM"},
		row + "; " + row: nil,
		`case "$*" in *mig.mode*) echo 'Field "mig.mode.current" is not a valid field to query.'; exit 2; esac; echo '1, GPU-b, 11441, 418.87.01, Tesla K80'`: nil,
	} {
		b := newBox(t)
		b.program("nvidia-smi", text)
		b.start(Flags{})
		b.offers("1=GPU-b", warnings...)
		b.stop()
	}
}

func TestLostCardLeavesAndReturns(t *testing.T) {
	b := newBox(t)
	b.smi()
	b.start(Flags{Resources: "gpu=2"})
	b.await("", `nvidia-smi failed: exit status 6, after printing "No devices were found"`)
	b.smi("a", "b", "c")
	b.offers("0=GPU-a 1=GPU-b")
	b.smi("a", "b lost", "c")
	b.offers("0=GPU-a", "exit status 255", "gpu=1 (GPU-b) is out of use")
	if lost := b.source.Node().UnavailableGPUs; len(lost) != 1 || lost[0].Name != "1" || !strings.Contains(lost[0].Reason, "(GPU-b) is out of use") {
		t.Errorf("the unavailable GPUs are %v", lost)
	}
	for name, want := range map[string]string{"0": "<nil>", "1": "gpu=1 is out of use: its driver", "2": "no longer offers it", "3": "no longer on the node"} {
		if _, err := b.source.GPUFiles([]string{"0", name}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("work placed on gpu=%s gets %v, want %s", name, err, want)
		}
	}
	b.smi()
	b.offers("", "exit status 6", "gpu=0 (GPU-a)", "gpu=1 (GPU-b)")
	b.smi("a", "b", "c")
	b.offers("0=GPU-a 1=GPU-b")
	if err := os.Remove(filepath.Join(b.bin, "nvidia-smi")); err != nil {
		t.Fatal(err)
	}
	b.offers("", "not found in $PATH", "gpu=0 (GPU-a)", "gpu=1 (GPU-b)")
}

func TestNamesStayWithTheirCards(t *testing.T) {
	b := newBox(t)
	t.Setenv(cudaVisible, "0,1,2")
	b.smi("a", "b", "c", "hidden")
	b.start(Flags{})
	b.launch("0", "1")
	b.smi("b", "c", "hidden")
	renumbered := []string{"gpu=0 (GPU-a) is out of use", "gpu=1 is its 0, gpu=2 is its 1"}
	b.offers("1=GPU-b 2=GPU-c", renumbered...)
	b.start(Flags{})
	b.offers("1=GPU-b 2=GPU-c", renumbered...)
	want := map[string]string{cudaVisible: "GPU-b,GPU-c", gpuIndexes: "0,1", cudaOrder: "PCI_BUS_ID"}
	if diff := cmp.Diff(want, b.source.GPUVariables([]string{"1", "2"})); diff != "" {
		t.Error(diff)
	}
}

func TestForgettingMissingCardsRenamesNone(t *testing.T) {
	for name, forget := range map[string]Flags{"--forget-missing-gpus": {ForgetMissingGPUs: true}, "--device ''": {Devices: []string{""}}} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t)
			b.smi("a", "b", "c", "d")
			b.start(Flags{})
			b.smi("b", "c", "d")
			b.offers("1=GPU-b 2=GPU-c 3=GPU-d", "--forget-missing-gpus", "keep their names")
			b.start(forget)
			b.offers("1=GPU-b 2=GPU-c 3=GPU-d")
			b.start(Flags{})
			b.offers("1=GPU-b 2=GPU-c 3=GPU-d")

			// The names outlast a driver that shows no card at the time, and later failures are reported.
			b.smi()
			b.start(forget)
			b.offers("", "exit status 6")
			b.smi("b", "c", "d")
			b.offers("1=GPU-b 2=GPU-c 3=GPU-d")
			b.smi("b", "d")
			b.offers("1=GPU-b 3=GPU-d", "gpu=2 (GPU-c) is out of use", "gpu=3 is its 1")
			b.smi("a", "b", "c", "d")
			b.offers("0=GPU-a 1=GPU-b 2=GPU-c 3=GPU-d")
		})
	}
}

func TestForgettingMissingCardsKeepsWhatWasStated(t *testing.T) {
	b := newBox(t)
	t.Setenv(cudaVisible, "0,1,2")
	b.smi("a", "b", "unnamed", "hidden")
	b.start(Flags{Devices: []string{"gpu=0,1,board=x"}})
	b.smi("b", "unnamed", "hidden")
	boards := b.start(Flags{ForgetMissingGPUs: true}).Devices["board"]
	b.offers("1=GPU-b")
	if !slices.Equal(boards, []string{"x"}) {
		t.Errorf("the boards are %v", boards)
	}
}

func TestNodeWhoseCardsAreAllForgotten(t *testing.T) {
	b := newBox(t)
	stated := Flags{Devices: []string{"gpu=0"}}
	b.smi("a")
	b.start(stated)
	b.stop()
	if err := os.Remove(filepath.Join(b.bin, "nvidia-smi")); err != nil {
		t.Fatal(err)
	}
	b.start(Flags{ForgetMissingGPUs: true})
	b.offers("")
	b.start(stated)
	b.offers("")
	b.start(Flags{Devices: []string{"gpu=0,1"}}) // another vendor's
	b.offers("0=0 1=1")
}

func TestReplacementTakesAMissingCardsNameUnlessItIsHeld(t *testing.T) {
	b := newBox(t)
	b.smi("a", "b")
	b.start(Flags{})
	b.smi("new", "b")
	b.offers("0=GPU-new 1=GPU-b")
	b.launch("0")
	b.smi("third", "b")
	b.offers("1=GPU-b 2=GPU-third", "gpu=0 (GPU-new) is out of use", "gpu=2 is its 0")
}

func TestSlicesKeepTheirNames(t *testing.T) {
	b := newBox(t)
	b.smi("a")
	b.start(Flags{})
	b.launch("0")
	b.smi("a mig x y")
	b.offers("", "gpu=0:0 (MIG-x) is out of use until", "gpu=0:1 (MIG-y) is out of use until")
	b.runs()
	b.offers("0:0=MIG-x 0:1=MIG-y")
	b.launch("0:0")
	b.smi("a mig y z")
	b.offers("0:1=MIG-y 0:2=MIG-z")
	if got := b.source.GPUVariables([]string{"0:1"})[gpuIndexes]; got != "MIG-y" {
		t.Errorf("a slice's index is %q", got)
	}
	b.program("nvidia-smi", `[ "$1" = -L ] && exit 255; echo '0, GPU-a, 81920, 550.127.08, P0, Enabled, A100'`)
	b.offers("", "-L failed: exit status 255", "its MIG slices are unknown")
	b.smi("a mig y z")
	b.offers("0:1=MIG-y 0:2=MIG-z")
	b.smi("a lost")
	b.offers("", "exit status 255", "gpu=0 (GPU-a) is out of use")
	b.smi("a")
	b.offers("0=GPU-a")
}

func TestUpgradeWithWorkRunning(t *testing.T) {
	const shared = "is out of use until an instance ends"
	t.Run("renumbered after", func(t *testing.T) {
		b := newBox(t)
		b.runs(released("1"))
		b.smi("a", "b busy", "c")
		b.start(Flags{})
		b.offers("0=GPU-a 1=GPU-b 2=GPU-c")
		b.smi("b busy", "c")
		b.offers("1=GPU-b", "gpu=0 (GPU-a)", "gpu=2 (GPU-c) "+shared, "keep their names")
		b.runs()
		b.offers("1=GPU-b 2=GPU-c", "gpu=0 (GPU-a)", "keep their names")
	})
	t.Run("renumbered before", func(t *testing.T) {
		b := newBox(t)
		b.runs(released("1"), released("2"))
		b.smi("b busy", "c busy", "d", "e")
		b.start(Flags{})
		b.offers("2=GPU-d 3=GPU-e", "gpu=0 (GPU-b) "+shared, "gpu=1 (GPU-c) "+shared)
	})
	t.Run("named by UUID, or on a card with slices", func(t *testing.T) {
		b := newBox(t)
		b.runs(released("GPU-b"), released("2"))
		b.smi("a", "b", "c mig x")
		b.start(Flags{Devices: []string{"gpu=GPU-a,GPU-b,2"}})
		b.offers("0=GPU-a", "several models", "gpu=1 (GPU-b) "+shared, "gpu=2:0 (MIG-x) "+shared)
	})
}

func TestHungDriverTakesTheCardsOutUntilItAnswers(t *testing.T) {
	b := newBox(t)
	b.smi("a")
	b.start(Flags{})
	b.program("nvidia-smi", "/bin/sleep 600")
	b.start(Flags{})
	b.offers("", "until nvidia-smi answers")

	b.stop()
	defer func(was time.Duration) { gpuTimeout = was }(gpuTimeout)
	gpuTimeout = time.Second
	b.start(Flags{})
	b.offers("", "nvidia-smi failed: it did not end within 1s", "gpu=0 (GPU-a) is out of use")
	b.smi("a")
	b.offers("0=GPU-a")
}

func TestNothingStartsBehindAStuckRun(t *testing.T) {
	b := newBox(t)
	ran := filepath.Join(b.bin, "ran")
	b.program("nvidia-smi", ": > "+ran)
	stuck := make(chan struct{})
	smi := &nvidiaSMI{timeout: time.Minute, stuck: stuck}
	problems := smi.read(t.Context()).problems
	if _, err := os.Stat(ran); err == nil || len(problems) != 1 {
		t.Errorf("it ran again, or said %q", problems)
	}
	close(stuck)
	problems = smi.read(t.Context()).problems
	if _, err := os.Stat(ran); err != nil || len(problems) != 0 {
		t.Errorf("once free: %v, %q", err, problems)
	}
}
