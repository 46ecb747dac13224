package target

import (
	"crypto/x509"
	"fmt"

	"github.com/workpool/workpool/cmd/workpool/internal/params"
)

// authorities returns the certificates of --tls-ca, or nil for the system's.
func (s Spec) authorities() (*x509.CertPool, error) {
	if s.TLSCA == "" {
		return nil, nil
	}
	text, err := params.ReadText(s.TLSCA)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("--tls-ca: %s has no certificate in PEM form", s.TLSCA)
	}
	return pool, nil
}
