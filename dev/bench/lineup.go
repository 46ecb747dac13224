package main

import "golang.org/x/time/rate"

// The line-ups: who runs on each kind of row.
var (
	closurePools = []driver{
		{subject, waitsWhileOpen, openWorkpool},
		{plainGo, waitsNever, openGo},
		{oneChannel, waitsByClosing, openChannel},
		{manyChannels, waitsByClosing, openChannelPerWorker},
		{sharded, waitsByClosing, openSharded},
		{antsLib, waitsByClosing, openAnts},
		{antsMultiLib, waitsByClosing, openAntsMulti},
		{pondLib, waitsByClosing, openPond},
		{gammazeroLib, waitsByClosing, openGammazero},
		{concLib, waitsByClosing, openConc},
		{errgroupLib, waitsWhileOpen, openErrgroup},
		{gopoolLib, waitsByClosing, openGopool},
	}

	// Only these take a value in place of a closure.
	typedPools = []driver{
		{subject, waitsWhileOpen, openWorkpoolTyped},
		{plainGo, waitsNever, openGoTyped},
		{oneChannel, waitsByClosing, openChannelTyped},
		{manyChannels, waitsByClosing, openChannelPerWorkerTyped},
		{sharded, waitsByClosing, openShardedTyped},
		{antsLib, waitsByClosing, openAntsTyped},
		{antsMultiLib, waitsByClosing, openAntsMultiTyped},
	}

	shardedPools = []driver{
		{subject, waitsWhileOpen, openWorkpool},
		{sharded, waitsByClosing, openSharded},
	}

	closureBatches = []driver{
		{subject, waitsWhileOpen, openWorkpoolBatch},
		{subjectSubmit, waitsWhileOpen, openWorkpool},
	}
	typedBatches = []driver{
		{subject, waitsWhileOpen, openWorkpoolBatchTyped},
		{subjectSubmit, waitsWhileOpen, openWorkpoolTyped},
	}

	optionPools = []driver{
		{subject, waitsWhileOpen, openWorkpool},
		{subjectTuned, waitsWhileOpen, openWorkpoolTuned},
		{subjectTimed, waitsWhileOpen, openWorkpoolTimed},
	}

	groups = []driver{
		{subject, waitsByClosing, openWorkpoolGroup},
		{errgroupLib, waitsWhileOpen, openErrgroup},
		{pondLib, waitsByClosing, openPondGroup},
	}
	futures = []driver{
		{subject, waitsWhileOpen, openWorkpoolFutures},
		{pondLib, waitsWhileOpen, openPondFutures},
	}
	streamMappers = []mapper{
		{subject, openWorkpoolStream},
		{concLib, openConcStream},
		{rillLib, openRillStream},
	}
	wideStreamMappers = []mapper{
		{concWide, widened(openConcStream)},
		{rillWide, widened(openRillStream)},
	}
	sliceMappers = []mapper{
		{subject, openWorkpoolSlice},
		{concLib, openConcSlice},
	}
)

// The line-ups of the service rows.
var (
	permitServers = []server{
		{subject, serveWorkpoolPermit},
		{semaphoreChan, serveSemaphore},
		{weightedLib, serveWeighted},
	}
	doServers = []server{
		{subject, serveWorkpoolDo},
		{pondLib, servePond},
		{semaphoreGo, serveSemaphoreGo},
	}
	nestedServers = []server{
		{subject, serveWorkpoolNested},
		{subjectAlone, serveWorkpoolTwice},
	}
	costServers = []server{
		{subject, serveWorkpoolCosting},
		{subjectAlone, serveWorkpoolDo},
	}
	groupServers = []server{
		{subject, serveWorkpoolGroup},
		{errgroupFree, serveErrgroup},
		{pondLib, servePondGroup},
	}

	plainPools = []driver{
		{subject, waitsWhileOpen, openWorkpool},
		{oneChannel, waitsByClosing, openChannel},
	}
	childPools = []driver{
		{subject, waitsByClosing, openWorkpoolChild},
		{oneChannel, waitsByClosing, openChannel},
		{pondLib, waitsByClosing, openPondSubpool},
	}
	// The channel pool has the same limit and queue in all, and does not keep tenants apart.
	tenantPools = []driver{
		{subject, waitsByClosing, openWorkpoolTenants},
		{oneChannel, waitsByClosing, openChannel},
	}
	// No peer has priorities, so the channel pool does without.
	priorityPools = []driver{
		{subject, waitsByClosing, openWorkpoolPriorities},
		{oneChannel, waitsByClosing, openChannel},
	}
)

func keyedPools(keys int) []driver {
	return []driver{
		{subject, waitsByClosing, func(s setup) (pool, error) { return openWorkpoolKeyed(s, keys) }},
		{hashedChannels, waitsByClosing, func(s setup) (pool, error) { return openHashedChannels(s, keys) }},
	}
}

// manyKeyPools adds the peer in which, as in workpool, a slow key holds up no other.
func manyKeyPools(keys int) []driver {
	return append(keyedPools(keys), driver{goPerKey, waitsByClosing, func(s setup) (pool, error) { return openGoPerKey(s, keys) }})
}

const neverWaits = rate.Inf

// limitedPools start tasks at the given rate a second, with a burst of one.
func limitedPools(r rate.Limit) []driver {
	return []driver{
		{subject, waitsByClosing, func(s setup) (pool, error) { return openWorkpoolLimited(s, rate.NewLimiter(r, 1)) }},
		{oneChannel, waitsByClosing, func(s setup) (pool, error) { return openChannelLimited(s, rate.NewLimiter(r, 1)) }},
	}
}
