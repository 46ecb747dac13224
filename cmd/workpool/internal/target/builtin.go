package target

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/workpool/workpool/cmd/workpool/internal/params"
	"github.com/workpool/workpool/sweep"
)

// Builtins are the names of the tasks that need no server.
var Builtins = []string{"sleep", "sha256", "aes", "sum"}

// IsBuiltin reports whether address names one of [Builtins].
func IsBuiltin(address string) bool {
	name, _, _ := strings.Cut(address, ":")
	return slices.Contains(Builtins, name)
}

const maxBuiltinSize = 256 << 20

func openBuiltin(_ context.Context, spec Spec) (*Target, error) {
	name, amount, _ := strings.Cut(spec.Address, ":")
	switch name {
	case "sleep":
		return openSleep(cmp.Or(amount, "10ms"))
	case "sha256":
		return openCompute("SHA-256 of", amount, sha256.Sum256)
	case "aes":
		block, err := aes.NewCipher(make([]byte, 32))
		if err != nil {
			return nil, err
		}
		return openCompute("AES-256-CTR of", amount, func(data []byte) byte { return encrypt(block, data) })
	default:
		return openCompute("sum of the bytes in", amount, sum)
	}
}

func builtin(task string, do func(context.Context, params.Row) error) *Target {
	return &Target{Description: sweep.Target{Name: "built in", Task: task}, params: params.None(), do: do}
}

func openSleep(amount string) (*Target, error) {
	d, err := time.ParseDuration(amount)
	if err != nil || d <= 0 {
		return nil, fmt.Errorf("sleep takes a time, as in sleep:25ms, not %q", amount)
	}
	return builtin("sleep for "+d.String(), func(ctx context.Context, _ params.Row) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}), nil
}

// openCompute returns a task that applies f to random data. Checking the outcome
// keeps the compiler from leaving out the work.
func openCompute[R comparable](label, amount string, f func([]byte) R) (*Target, error) {
	size, err := humanize.ParseBytes(cmp.Or(amount, "1MiB"))
	if err != nil || size < 1 || size > maxBuiltinSize {
		return nil, fmt.Errorf("this task takes a size such as 64KiB, up to %s, not %q", humanize.IBytes(maxBuiltinSize), amount)
	}
	data := make([]byte, size)
	rand.Read(data)
	want := f(data)
	return builtin(label+" "+humanize.IBytes(size), func(context.Context, params.Row) error {
		if f(data) != want {
			return errors.New("the same data gave another result")
		}
		return nil
	}), nil
}

// encrypt returns a byte of the ciphertext, and keeps none of the rest.
func encrypt(block cipher.Block, data []byte) byte {
	stream := cipher.NewCTR(block, make([]byte, aes.BlockSize))
	out := make([]byte, 4096)
	for chunk := range slices.Chunk(data, len(out)) {
		stream.XORKeyStream(out, chunk)
	}
	return out[0]
}

func sum(data []byte) (total uint64) {
	for _, b := range data {
		total += uint64(b)
	}
	return total
}
