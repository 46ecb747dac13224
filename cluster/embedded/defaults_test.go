package embedded

import "testing"

func TestServerSyncsUnlessToldNotToAndOpensNoPort(t *testing.T) {
	for want, opts := range map[bool][]Option{true: nil, false: {WithoutSync()}} {
		s, err := Start(t.TempDir(), opts...)
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		if got := s.server.Load().JetStreamConfig().SyncAlways; got != want {
			t.Errorf("SyncAlways is %v, want %v", got, want)
		}
		if addr := s.server.Load().Addr(); addr != nil {
			t.Errorf("it listens at %v", addr)
		}
	}
}

func TestAnAddressThatIsNotLoopbackNeedsCredentials(t *testing.T) {
	for address, open := range map[string]bool{
		"127.0.0.1:0": false, "127.1.2.3:0": false, "[::1]:0": false, "localhost:0": false,
		"0.0.0.0:0": true, "[::]:0": true, "192.0.2.1:0": true, "localhost.example:0": true,
	} {
		_, bare := newConfig("dir", []Option{WithListen(address)})
		_, guarded := newConfig("dir", []Option{WithListen(address), WithCredentials("ann", "secret")})
		if (bare != nil) != open || guarded != nil {
			t.Errorf("%s: got %v without credentials, and %v with them", address, bare, guarded)
		}
	}
}
