package stored

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	berthv1 "github.com/berth/berth/api/berth/v1"
	storedv1 "github.com/berth/berth/internal/api/berth/stored/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/job"
)

// The numbers of storedv1.Spec's job, and of the fields of that which are no part of its template.
const (
	jobField = 3

	nameField      = 1
	commandField   = 3
	envField       = 5
	resourcesField = 8
)

// specDecoder sorts the bytes of a job by what they are for, and decodes
// a template or a size only the first time. That is most of a load's decoding.
type specDecoder struct {
	templates map[string]*compact.Template
	sizes     map[string]job.Resources

	// These are reused.
	record                     storedv1.Spec
	job                        berthv1.Job
	outer, own, size, template []byte
}

func (d *specDecoder) decode(value []byte) (r cluster.SpecRecord, err error) {
	if d.templates == nil {
		d.templates, d.sizes = map[string]*compact.Template{}, map[string]job.Resources{}
	}
	if err := d.sort(value); err != nil {
		return r, err
	}
	template, isKnown := d.templates[string(d.template)]
	if !isKnown {
		part, err := d.decodePart(d.template)
		if err != nil {
			return r, err
		}
		template = new(compact.Template(part))
		d.templates[string(d.template)] = template
	}
	size, isKnown := d.sizes[string(d.size)]
	if !isKnown {
		part, err := d.decodePart(d.size)
		if err != nil {
			return r, err
		}
		size = part.Resources
		d.sizes[string(d.size)] = size
	}
	if err := proto.Unmarshal(d.own, &d.job); err != nil {
		return r, err
	}
	m := &d.record
	err = proto.Unmarshal(d.outer, m)
	spec := &compact.Job{Name: d.job.Name, Resources: size, Command: d.job.Command, Env: d.job.Env, Template: template}
	return cluster.SpecRecord{Job: m.Job, Version: int(m.Version), Spec: spec, UnixUser: m.UnixUser, Admin: m.Admin, Caps: m.Caps, Recovered: m.Recovered, Parents: m.Parents}, err
}

func (d *specDecoder) decodePart(fields []byte) (job.Job, error) {
	if err := proto.Unmarshal(fields, &d.job); err != nil {
		return job.Job{}, err
	}
	return wire.DecodeJob(&d.job)
}

func (d *specDecoder) sort(value []byte) error {
	d.outer, d.own, d.size, d.template = d.outer[:0], d.own[:0], d.size[:0], d.template[:0]
	var inner []byte
	err := eachField(value, func(number protowire.Number, field []byte) {
		if number != jobField {
			d.outer = append(d.outer, field...)
			return
		}
		inner, _ = protowire.ConsumeBytes(field[protowire.SizeTag(number):])
	})
	if err != nil {
		return err
	}
	return eachField(inner, func(number protowire.Number, field []byte) {
		switch number {
		case nameField, commandField, envField:
			d.own = append(d.own, field...)
		case resourcesField:
			d.size = append(d.size, field...)
		default:
			d.template = append(d.template, field...)
		}
	})
}

// eachField visits the fields of a message, each with its tag.
func eachField(message []byte, visit func(protowire.Number, []byte)) error {
	for len(message) > 0 {
		number, _, length := protowire.ConsumeField(message)
		if length < 0 {
			return protowire.ParseError(length)
		}
		visit(number, message[:length])
		message = message[length:]
	}
	return nil
}
