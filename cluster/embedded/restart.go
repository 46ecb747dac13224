package embedded

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	probeFile = "workpool.probe"
	probeSize = 1 << 20

	firstPause, longestPause = 250 * time.Millisecond, 10 * time.Second
)

// supervise restarts the server after a write has failed, once the disk takes writes
// again. Until a restart, the server stores nothing more in that stream, and does not
// answer those who try.
func (s *Server) supervise() {
	pause, restarted := firstPause, time.Time{}
	for {
		var cause string
		select {
		case <-s.stopping:
			return
		case cause = <-s.log.writeErrors:
		}
		// A fault that the probe does not meet must not cause restart after restart.
		if pause = min(2*pause, longestPause); time.Since(restarted) > time.Minute {
			pause = firstPause
		}
		s.log.to.Error("workpool: embedded server cannot write, and will restart when it can", "error", cause)
		stopRefusing := s.refuseWrites(cause)
		for healthy := false; !healthy; {
			select {
			case <-s.stopping:
				return
			case <-time.After(pause):
			}
			healthy = probe(s.options.StoreDir) == nil && s.restart()
		}
		stopRefusing()
		restarted = time.Now()
		s.log.to.Warn("workpool: embedded server has restarted")
	}
}

// refuseWrites answers for the server, so that a submit that gives up can say why. The
// error is one that queues wait out.
func (s *Server) refuseWrites(cause string) (stop func()) {
	refusal := *server.NewJSClusterNotAvailError()
	refusal.Description = "the embedded server cannot write: " + cause
	answer, _ := json.Marshal(server.JSPubAckResponse{Error: &refusal}) // numbers and strings cannot fail
	sub, _ := s.conn.Subscribe("workpool.>", func(msg *nats.Msg) { _ = msg.Respond(answer) })
	return func() { _ = sub.Unsubscribe() } // both fail only if the connection was closed
}

// probe writes bytes that no file system can compress away.
func probe(dir string) error {
	file, err := os.Create(filepath.Join(dir, probeFile))
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, probeSize)
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(file.Name()))
}

// restart reports whether a new server has recovered every stream.
func (s *Server) restart() bool {
	s.shutDown()
	select {
	case <-s.log.writeErrors: // the old server's
	default:
	}
	err := s.launch()
	if err == nil {
		if health := s.server.Load().Healthz(nil); health.Error != "" {
			// A client could take a stream that is missing for one that was deleted.
			s.shutDown()
			err = errors.New(health.Error)
		}
	}
	if err != nil {
		s.log.to.Error("workpool: embedded server did not restart; still trying", "error", err)
	}
	return err == nil
}
