//go:build earlier

package main

// scripts/bench-against builds this file beside copies of workpool.go and
// workpool_results.go, whose names end in Earlier and which import an earlier commit.

func init() {
	closurePools = append(closurePools, driver{earlier, waitsWhileOpen, openWorkpoolEarlier})
	typedPools = append(typedPools, driver{earlier, waitsWhileOpen, openWorkpoolTypedEarlier})
	closureBatches = append(closureBatches, driver{earlier, waitsWhileOpen, openWorkpoolBatchEarlier})
	typedBatches = append(typedBatches, driver{earlier, waitsWhileOpen, openWorkpoolBatchTypedEarlier})
	groups = append(groups, driver{earlier, waitsByClosing, openWorkpoolGroupEarlier})
	futures = append(futures, driver{earlier, waitsWhileOpen, openWorkpoolFuturesEarlier})
	streamMappers = append(streamMappers, mapper{earlier, openWorkpoolStreamEarlier})
	sliceMappers = append(sliceMappers, mapper{earlier, openWorkpoolSliceEarlier})
}
