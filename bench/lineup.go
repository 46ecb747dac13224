package main

// The line-ups: who runs on each kind of row.
var (
	closurePools = []driver{
		{subject, waitsWhileOpen, openWorkpool},
		{plainGo, waitsNever, openGo},
		{oneChannel, waitsByClosing, openChannel},
		{manyChannels, waitsByClosing, openChannelPerWorker},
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
		{antsLib, waitsByClosing, openAntsTyped},
		{antsMultiLib, waitsByClosing, openAntsMultiTyped},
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
	sliceMappers = []mapper{
		{subject, openWorkpoolSlice},
		{concLib, openConcSlice},
	}
)
