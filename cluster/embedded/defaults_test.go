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
