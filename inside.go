package workpool

import "github.com/workpool/workpool/internal/inside"

// Packages poolhttp and poolgrpc need more of a pool than programs do, and get it here.
func init() {
	inside.Open = func(pool any) inside.Pool { return pool.(interface{ inside() inside.Pool }).inside() }
}

func (p *Of[T]) inside() inside.Pool { return inside.Pool{Engine: &p.pool, Log: p.log} }
