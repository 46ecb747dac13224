package workpool

import "github.com/workpool/workpool/internal/inside"

// Packages poolhttp, poolgrpc and pooldebug need more of a pool than programs do, and get it here.
func init() {
	inside.Open = func(pool any) inside.Pool {
		if p, ok := pool.(interface{ inside() inside.Pool }); ok {
			return p.inside()
		}
		return inside.Pool{}
	}
}

func (p *Of[T]) inside() inside.Pool {
	if p == nil {
		return inside.Pool{}
	}
	return inside.Pool{Engine: &p.pool, Log: p.log}
}
