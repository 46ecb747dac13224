package cluster

import "encoding/json"

// A Codec turns values into the bytes that are stored, and back. It must be safe
// for concurrent use. The default is [encoding/json].
type Codec[T any] interface {
	// Encode must not reuse the bytes that it returns, since a batch is encoded
	// before any of it is sent.
	Encode(value T) ([]byte, error)

	// Decode may keep data, or change it. A task for which it returns an error
	// becomes a dead letter at once.
	Decode(data []byte) (T, error)
}

type jsonCodec[T any] struct{}

func (jsonCodec[T]) Encode(value T) ([]byte, error) { return json.Marshal(value) }

func (jsonCodec[T]) Decode(data []byte) (value T, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}
