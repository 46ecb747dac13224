package otel

import (
	"errors"

	"go.opentelemetry.io/otel/metric"
)

// A builder makes instruments, and gathers them and their errors.
type builder struct {
	meter metric.Meter
	made  []metric.Observable
	err   error
}

func (b *builder) keep(instrument metric.Observable, err error) {
	b.made, b.err = append(b.made, instrument), errors.Join(b.err, err)
}

func (b *builder) counter(name, unit, description string) metric.Int64Observable {
	in, err := b.meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	b.keep(in, err)
	return in
}

func (b *builder) upDownCounter(name, unit, description string) metric.Int64Observable {
	in, err := b.meter.Int64ObservableUpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	b.keep(in, err)
	return in
}

func (b *builder) gauge(name, unit, description string) metric.Int64Observable {
	in, err := b.meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
	b.keep(in, err)
	return in
}

func (b *builder) secondsCounter(name, description string) metric.Float64Observable {
	in, err := b.meter.Float64ObservableCounter(name, metric.WithUnit("s"), metric.WithDescription(description))
	b.keep(in, err)
	return in
}

func (b *builder) secondsGauge(name, description string) metric.Float64Observable {
	return b.floatGauge(name, "s", description)
}

func (b *builder) floatGauge(name, unit, description string) metric.Float64Observable {
	in, err := b.meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
	b.keep(in, err)
	return in
}
