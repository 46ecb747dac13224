/*
 * The wake-up protocol of engine.go, for the Spin model checker: make spin.
 *
 * Two submitters, up to two workers and one goroutine that retires a worker, pauses,
 * shrinks the pool or stops it. The names are those of the Go code. Whatever the fast paths
 * can see is a step of its own; what only the lock's holder can see is grouped with it.
 * Segments, the scheduler, factories and contexts are left out.
 *
 * Any task may block for ever, so no later turn of the lock can mend a missed wake-up. When
 * nothing can move, judge checks that nothing should.
 *
 * -DNO_SECOND_LOOK and -DNO_SECOND_ROOM_LOOK each remove one half of a race's cure, and must
 * make the check fail.
 */
#ifndef LIMIT
#define LIMIT 2
#endif
#ifndef QUEUE
#define QUEUE 1
#endif
#define TASKS 4 /* two for each submitter */

/* Shared with the fast paths. */
byte qhead, qtail, fence;
bool published[TASKS], gate, hungry = true;

/* Under the lock. */
bool mu, paused, stopped;
byte limit = LIMIT, running, head, tail;
byte workers, idle, scouts, retiring, toStart, toWake, toRetire;
byte line[2], lineLen; /* waiting submitters, in order */
bool signalled[2], collected[2];

/* For the checks alone. */
byte accepted, ran, returned;

#define free (limit + QUEUE - running - (tail - head))
#define submitterAsleep (lineLen > 0 && !signalled[line[0]])
#define mayStart (running < limit && !paused)
#define scoutAvailable (scouts == 0 && (idle > 0 || workers < limit))

inline catchUp() {
	tail = qtail;
	d_step { head = qhead; tail = (tail < head -> head : tail) }
}

inline lock() {
	d_step { !mu -> mu = true };
	catchUp()
}

inline seal() {
	fence = qtail;
	catchUp()
}

inline unlock() {
	if
	:: submitterAsleep && free <= 0 ->
		gate = true;
#ifndef NO_SECOND_ROOM_LOOK
		catchUp()
#endif
	:: else
	fi;
	d_step {
		if
		:: submitterAsleep && free > 0 -> signalled[line[0]] = true
		:: else
		fi
	};
	do /* callScout */
	:: atomic {
		if
		:: scoutAvailable && mayStart && head != tail && qhead < TASKS && published[qhead] ->
			scouts++;
			if
			:: idle > 0 -> idle--; toWake++
			:: else -> workers++; toStart++
			fi
		:: else
		fi };
		if
		:: hungry == (scoutAvailable && mayStart) -> break
		:: else -> hungry = !hungry
		fi;
#ifdef NO_SECOND_LOOK
		break
#else
		if
		:: hungry -> catchUp()
		:: else -> break
		fi
#endif
	od;
	atomic { /* shed */
		do
		:: idle > 0 && (stopped || workers - retiring > limit) -> idle--; retiring++; toRetire++
		:: else -> break
		od;
		gate = submitterAsleep || running > limit || paused
	};
	mu = false
}

inline claim() {
	cell = qtail;
	qtail++;
	accepted++;
	assert(!stopped)
}

inline accept() { /* queue.Open */
	d_step {
		assert(running + qtail - qhead < limit + QUEUE);
		claim();
		fence = qtail + (free - lineLen > 1 -> free - lineLen - 1 : 0)
	};
	d_step { published[cell] = true; cell = 0 };
	catchUp()
}

inline leaveLine(who) {
	atomic { line[0] = (line[0] == who -> line[1] : line[0]); line[1] = 0; lineLen-- }
}

proctype submitter(bit me) {
	byte left = TASKS / 2, cell;
	do
	:: left == 0 -> break
	:: else ->
		left--;
		if
		:: d_step { qtail < fence -> claim() }; /* queue.Push */
			d_step { published[cell] = true; cell = 0 };
			if
			:: hungry -> lock(); unlock() /* feed */
			:: else
			fi
		:: qtail >= fence -> /* submitSlow */
			lock();
			seal();
			if
			:: !stopped && free - lineLen <= 0 -> /* awaitTurn */
				d_step { line[lineLen] = me; lineLen++ };
				do
				:: unlock();
					signalled[me];
					lock();
					signalled[me] = false;
					if
					:: collected[me] -> break
					:: else -> seal()
					fi;
					if
					:: stopped || free > 0 -> leaveLine(me); break
					:: else
					fi
				od
			:: else
			fi;
			if
			:: !stopped && !collected[me] -> accept()
			:: else -> collected[me] = false
			fi;
			unlock()
		fi
	od
}

#define ready (qhead < qtail && published[qhead])

proctype worker() {
	bool busy;
	byte cell;
	do
	:: d_step { toStart > 0 -> toStart-- };
		lock();
		scouts--;
		do /* next */
		:: if
			:: lineLen == 2 && head == tail && !stopped -> /* collect, as there is nothing to take */
				do
				:: lineLen == 0 -> break
				:: else ->
					seal();
					if
					:: free > 0 -> d_step { collected[line[0]] = true; signalled[line[0]] = true }
					:: else -> break
					fi;
					leaveLine(line[0]);
					accept()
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
					scouts--
				:: d_step { toRetire > 0 -> toRetire-- };
					break
				fi
			fi
		od;
		lock();
		d_step { workers--; retiring-- };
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
		do /* queue.Drain */
		:: d_step { ready -> qhead++; returned++ }
		:: qhead == qtail -> break
		od;
		catchUp()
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
	assert(lineLen == 0 || running + qtail - qhead >= limit + QUEUE && !stopped) /* there is room */
}
