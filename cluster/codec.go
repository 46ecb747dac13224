package cluster

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
)

// A Codec turns values into the bytes that are stored, and back. It must be safe
// for concurrent use. The default is [encoding/json].
type Codec[T any] interface {
	// Encode must not reuse the bytes that it returns, since a batch is encoded
	// before any of it is sent.
	Encode(value T) ([]byte, error)

	// Decode may keep data, or change it. An error is a failed attempt, since
	// a newer worker may be able to decode the task.
	Decode(data []byte) (T, error)
}

type jsonCodec[T any] struct{}

func (jsonCodec[T]) Encode(value T) ([]byte, error) { return json.Marshal(value) }

func (jsonCodec[T]) Decode(data []byte) (value T, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}

// codecOf returns the codec that an option gave, or else JSON if it can store a T.
func codecOf[T any](option typed) (Codec[T], error) {
	if t := reflect.TypeFor[T](); option.forType == nil && hiddenFromJSON(t, make(map[reflect.Type]bool)) {
		return nil, fmt.Errorf("JSON would store none of the fields of %v; export them, or give a codec", t)
	}
	return valueOf[T, Codec[T]](option, jsonCodec[T]{})
}

// hiddenFromJSON reports whether t is or holds a struct that has fields, none of which JSON stores.
func hiddenFromJSON(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] || t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Slice:
		return hiddenFromJSON(reflect.PointerTo(t.Elem()), seen) // its elements have their pointers' methods
	case reflect.Pointer, reflect.Array, reflect.Map:
		return hiddenFromJSON(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			switch {
			case field.Tag.Get("json") == "-":
			case field.Anonymous && isStruct(field.Type):
				if field.Type.Size() > 0 && !hiddenFromJSON(field.Type, seen) {
					return false
				}
			case field.IsExported():
				return false
			}
		}
		return t.Size() > 0
	}
	return false
}

func isStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct
}
