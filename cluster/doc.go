// Package cluster is a durable task queue on NATS JetStream.
package cluster
