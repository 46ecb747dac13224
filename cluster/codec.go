package cluster

import (
	"encoding/json"
	"fmt"
	"reflect"
)

// A Codec turns values into the bytes that are stored, and back. It must be safe
// for concurrent use. The default is [encoding/json].
type Codec[T any] interface {
	Encode(value T) ([]byte, error)
	Decode(data []byte) (T, error)
}

type jsonCodec[T any] struct{}

func (jsonCodec[T]) Encode(value T) ([]byte, error) { return json.Marshal(value) }

func (jsonCodec[T]) Decode(data []byte) (value T, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}

// A typed is the value of an option that has a type parameter, which Option
// itself cannot carry.
type typed struct {
	option  string
	forType reflect.Type
	value   any
}

// valueOf returns the value of an option that must be for the type T, or fallback
// if it was not given.
func valueOf[T, V any](t typed, fallback V) (V, error) {
	if t.forType == nil {
		return fallback, nil
	}
	value, ok := t.value.(V)
	if !ok {
		return value, fmt.Errorf("%s is for the type %v, want %v", t.option, t.forType, reflect.TypeFor[T]())
	}
	return value, nil
}
