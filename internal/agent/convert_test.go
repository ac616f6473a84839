package agent

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/berth/berth/internal/agent/facts"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
)

func TestWorkOnACardThatHasLeftIsDeclined(t *testing.T) {
	// The agent remembers a card, and this machine now shows none.
	t.Setenv("PATH", t.TempDir())
	t.Setenv("HOST_SYS", t.TempDir())
	kept := facts.Kept{Cards: []facts.Card{{Name: "0", Vendor: "amd", UUID: "GPU-a"}}}
	stated, err := facts.Parse(facts.Flags{})
	if err != nil {
		t.Fatal(err)
	}
	save := func(facts.Kept) error { return nil }
	source, err := facts.Start(t.Context(), stated, kept, save, func() []map[string]string { return nil }, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(source.Wait)

	a := &agent{facts: source}
	task := taskOf("true")
	if _, err := a.prepare("1", task); err != nil {
		t.Errorf("work with no GPU is declined: %v", err)
	}
	task.Claim = &agentv1.Claim{Devices: encodeDevices(map[string][]string{"gpu": {"0"}})}
	if _, err := a.prepare("1", task); err == nil || !strings.Contains(err.Error(), "gpu=0 is out of use") {
		t.Errorf("work on the card gets %v", err)
	}
}
