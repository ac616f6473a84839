package facts

import (
	"context"
	"maps"
	"slices"
	"time"
)

// Tests shorten these.
var (
	gpuInterval = 10 * time.Second
	// gpuTimeout allows for a driver that initialises each device anew on every call.
	gpuTimeout = 30 * time.Second
)

// watchGPUs reads the GPUs until ctx ends. An agent that may have work to take
// up does not wait long for the first reading, or a hung driver would make its node DOWN.
func (s *Source) watchGPUs(ctx context.Context) {
	if s.stated.imaginary {
		s.gpus = makeOffer(nil, reading{}, s.kept.wantedGPUs(), nil)
		return
	}
	running := s.running()
	s.gpus = offer{known: devicesOf(s.kept.Cards, reading{}), warnings: []string{"no GPU is offered until nvidia-smi answers"}}
	var timeout <-chan time.Time
	if len(s.kept.Cards) > 0 || len(running) > 0 {
		timeout = time.After(startWait)
	}
	forget := s.stated.forgetMissingGPUs
	hasNVIDIA := slices.ContainsFunc(s.kept.Cards, func(c Card) bool { return c.Vendor == nvidia && !c.Forgotten })
	smi := &nvidiaSMI{timeout: gpuTimeout, expected: hasNVIDIA && !forget}
	refresh := func() {
		s.refreshGPUs(ctx, smi, forget)
		forget = false // a card that fails later is news
	}
	select {
	case <-s.repeat(ctx, gpuInterval, refresh):
	case <-timeout:
	}
}

func (s *Source) refreshGPUs(ctx context.Context, smi *nvidiaSMI, forget bool) {
	now, ofAMD := smi.read(ctx), readAMD()
	now.gpus, now.problems = append(now.gpus, ofAMD.gpus...), append(now.problems, ofAMD.problems...)
	var running []holder
	if len(now.gpus) > 0 {
		running = holdersOf(s.running())
	}
	if slices.ContainsFunc(running, holder.hasIndexes) {
		now.busy = smi.busy(ctx)
	}
	if ctx.Err() != nil {
		return
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	cards := nameCards(s.kept.Cards, now, heldNames(running))
	if forget {
		forgetMissing(cards, now)
	}
	pins := pinIndexes(s.kept.Pins, s.kept.Cards, now)
	if !slices.EqualFunc(cards, s.kept.Cards, Card.equal) || !maps.EqualFunc(pins, s.kept.Pins, Pins.equal) {
		s.kept.Cards, s.kept.Pins = cards, pins
		if err := s.save(s.kept); err != nil {
			s.log.Warn("the GPUs' names could not be kept for the next start", "error", err)
		}
	}
	before := s.gpus
	s.gpus = makeOffer(cards, now, s.kept.wantedGPUs(), running)
	for _, warning := range s.gpus.warnings {
		if !slices.Contains(before.warnings, warning) {
			s.log.Warn(warning)
		}
	}
	for _, d := range s.gpus.known {
		if slices.Contains(s.gpus.names, d.name) && !slices.Contains(before.names, d.name) {
			s.log.Info("offering a GPU", "name", d.name, "uuid", d.uuid, "model", d.model)
		}
	}
	s.signal()
}
