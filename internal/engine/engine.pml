/*
 * The queue's protocol, for the Spin model checker: waking workers (engine.go), and waiting for
 * room (room.go). scripts/spin runs it, and sets LIMIT, QUEUE and SLIP.
 *
 * Two submitters, up to two workers and one goroutine that retires a worker, pauses,
 * shrinks the pool or stops it. The names are those of the Go code. Whatever the fast paths
 * can see is a step of its own; what only the lock's holder can see is grouped with it.
 * Segments, the scheduler, factories and contexts are left out.
 *
 * Any task may block for ever, so no later turn of the lock can mend a missed wake-up. When
 * nothing can move, judge checks that nothing should.
 */
#define TASKS 4 /* two for each submitter */

/* Each of these removes a safeguard, and must make the check fail. */
#define NO_SECOND_LOOK (SLIP == 1)      /* at the queue, after storing needsWake */
#define NO_SECOND_ROOM_LOOK (SLIP == 2) /* after shutting the gate */
#define HAND_OFF_PAST_ROOM (SLIP == 3)

/* Shared with the fast paths. */
byte qhead, qtail, fence;
bool published[TASKS], gate, needsWake;

/* Under the lock. */
bool mu, opened, paused, stopped;
byte limit = LIMIT, running, head, tail;
byte workers, idle, searching, retiring, toStart, toWake, toRetire;
byte waitQueue[2], waiting; /* waiting submitters, in order */
bool signalled[2], handedOff[2], dismissed[2];

/* For the checks alone. */
byte accepted, ran, returned;

#define freeRoom (limit + QUEUE - running - (tail - head))
#define submitterAsleep (waiting > 0 && !signalled[waitQueue[0]])
#define ready (qhead < qtail && published[qhead])
#define mayStart (running < limit && !paused)
#define canWake (searching == 0 && (idle > 0 || workers < limit))

inline syncCounts() {
	tail = qtail;
	d_step { head = qhead; tail = (tail < head -> head : tail) }
}

inline sync() {
	if
	:: head != tail || opened -> syncCounts()
	:: else
	fi
}

inline lock() {
	d_step { !mu -> mu = true };
	sync()
}

inline seal() {
	if
	:: d_step { opened -> opened = false; fence = qtail };
		syncCounts()
	:: !opened
	fi
}

inline send() {
	searching++;
	if
	:: idle > 0 -> idle--; toWake++
	:: else -> workers++; toStart++
	fi
}

inline findWorker() {
	do
	:: d_step {
		if
		:: canWake && mayStart && head != tail && ready -> send() /* wakeFor */
		:: else
		fi };
		if
		:: needsWake == (canWake && mayStart) -> break
		:: else -> needsWake = !needsWake
		fi;
		if
		:: needsWake && !NO_SECOND_LOOK -> syncCounts()
		:: else -> break
		fi
	od
}

inline dispatch() {
	if
	:: head != tail && submitterAsleep && freeRoom <= 0 -> /* lacksRoom */
		gate = true;
		if
		:: !NO_SECOND_ROOM_LOOK -> syncCounts()
		:: else
		fi
	:: else
	fi;
	d_step { /* updateOne */
		if
		:: submitterAsleep && freeRoom > 0 -> signalled[waitQueue[0]] = true
		:: else
		fi
	};
	findWorker();
	atomic { /* retireSurplus */
		do
		:: idle > 0 && (stopped && head == tail || workers - retiring > limit) -> idle--; retiring++; toRetire++
		:: else -> break
		od;
		gate = (running > 0 -> submitterAsleep || running > limit || paused : gate) /* mayPop */
	}
}

inline unlock() {
	dispatch();
	mu = false
}

inline callWorker() {
	d_step { !mu -> mu = true };
	if
	:: d_step { !needsWake -> mu = false }
	:: d_step { needsWake && idle > 0 && ready -> idle--; searching++ };
		d_step { needsWake = false; mu = false; toWake++ }
	:: needsWake && !(idle > 0 && ready) -> sync(); unlock()
	fi
}

inline claim() {
	cell = qtail;
	qtail++;
	accepted++;
	assert(!stopped)
}

inline pushAndOpen() {
	d_step {
		assert(running + qtail - qhead < limit + QUEUE);
		claim();
		fence = qtail + (freeRoom - waiting > 1 -> freeRoom - waiting - 1 : 0);
		opened = fence > qtail
	};
	d_step { published[cell] = true; cell = 0 };
	syncCounts()
}

inline leaveQueue(who) {
	atomic { waitQueue[0] = (waitQueue[0] == who -> waitQueue[1] : waitQueue[0]); waitQueue[1] = 0; waiting-- }
}

proctype submitter(bit me) {
	byte left = TASKS / 2, cell;
again:
	do
	:: left == 0 -> break
	:: else ->
		left--;
		if
		:: d_step { qtail < fence -> claim() }; /* queue.Push */
			d_step { published[cell] = true; cell = 0 };
			if
			:: needsWake -> callWorker() /* pushed */
			:: else
			fi
		:: qtail >= fence -> /* submit */
			lock();
			seal();
			if
			:: !stopped && freeRoom - waiting <= 0 -> /* waitInQueue */
				d_step {
					waitQueue[waiting] = me;
					waiting++;
					if /* relieveSearcher */
					:: waiting > 1 && searching == 1 && running == 0 && tail - head > 1 && (idle > 0 || workers < limit) -> send()
					:: else
					fi
				};
				do
				:: unlock();
					signalled[me];
					if
					:: dismissed[me] -> d_step { dismissed[me] = false; signalled[me] = false; handedOff[me] = false }; goto again
					:: else
					fi;
					lock();
					signalled[me] = false;
					if
					:: handedOff[me] -> break
					:: else -> seal()
					fi;
					if
					:: stopped || freeRoom > 0 -> leaveQueue(me); break
					:: else
					fi
				od
			:: else
			fi;
			if
			:: !stopped && !handedOff[me] -> pushAndOpen()
			:: else -> handedOff[me] = false
			fi;
			unlock()
		fi
	od
}

proctype worker() {
	bool busy;
	bit taken;
	byte cell;
	do
	:: d_step { toStart > 0 -> toStart-- };
		lock();
		searching--;
		do /* next */
		:: if
			:: waiting == 2 && head == tail && !stopped -> /* handOff, as there is nothing to take */
				do
				:: waiting == 0 -> break
				:: else ->
					seal();
					if
					:: freeRoom > 0 || HAND_OFF_PAST_ROOM -> taken = waitQueue[0]
					:: else -> break
					fi;
					leaveQueue(taken);
					pushAndOpen();
					d_step { handedOff[taken] = true; dismissed[taken] = !signalled[taken]; signalled[taken] = true; taken = 0 }
				od
			:: else
			fi;
			if
			:: d_step { mayStart && head != tail && ready -> qhead++; head++; ran++; running++; busy = true }
			:: d_step { !(mayStart && head != tail && ready) -> idle++ }
			fi;
			unlock();
			if
			:: busy ->
				do /* runQueue */
				:: true -> false /* the task never ends */
				:: d_step { !gate && ready -> assert(mu || running <= limit && !paused); qhead++; ran++ }
				:: gate || !ready -> break
				od;
				lock();
				d_step { running--; busy = false }
			:: else ->
				if
				:: d_step { toWake > 0 -> toWake-- };
					lock();
					searching--
				:: d_step { toRetire > 0 -> toRetire-- };
					break
				fi
			fi
		od;
		lock();
		d_step { workers--; retiring-- }; /* dismiss */
		if
		:: workers == 0 -> seal()
		:: else
		fi;
		unlock()
	od
}

proctype meddler() {
	lock();
	if
	:: d_step { idle > 0 -> idle--; retiring++; toRetire++ } /* expire */
	:: paused = true;
		unlock();
		lock();
		paused = false
	:: LIMIT > 1 -> seal(); limit--
	:: seal();
		d_step { stopped = true; signalled[0] = true; signalled[1] = true };
		gate = true;
		syncCounts();
		do /* queue.Drain */
		:: d_step { ready -> qhead++; returned++ }
		:: qhead == qtail -> break
		od;
		head = tail
	:: skip
	fi;
	unlock()
}

init {
	atomic { run submitter(0); run submitter(1); run worker(); run worker(); run meddler() };
judge:
	timeout;
	assert(!mu);
	assert(accepted == ran + returned + qtail - qhead);
	assert(qhead == qtail || running >= limit && !stopped);             /* a task could start */
	assert(waiting == 0 || running + qtail - qhead >= limit + QUEUE && !stopped) /* there is room */
}
