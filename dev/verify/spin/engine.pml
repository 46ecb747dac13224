/*
 * The queue's protocol, for the Spin model checker: waking workers, naps, and handing room to those who
 * wait for it. scripts/spin runs it, and sets LIMIT, QUEUE, SUBMITTERS and SLIP.
 *
 * Two or three submitters, up to two workers and one goroutine that retires a worker, pauses,
 * shrinks the pool or stops it. The names are those of internal/engine, less their "Locked".
 * Whatever the fast paths can see is a step of its own; what only the lock's holder can see is
 * grouped with it. Segments, SubmitAll, factories and contexts are left out. So are child pools, without
 * which no task needs extra room.
 *
 * Any task may block for ever, so no later turn of the lock can mend a missed wake-up. When
 * nothing can move, judge checks that nothing should.
 */
#define TASKS 4 /* among all the submitters */

/* Each of these removes a safeguard, and must make the check fail. One build serves them all. */
byte slip;
#define NO_SECOND_LOOK (slip == 1)      /* at the queue, after storing needsWake */
#define NO_SECOND_ROOM_LOOK (slip == 2) /* after shutting the gate */
#define GATE_OPEN_WHILE_OWING (slip == 3)
#define NO_PASSING_ON (slip == 4)
#define HAND_OFF_PAST_ROOM (slip == 5)
#define NAP_OUTLASTS_LOCK (slip == 6)
#define NAP_CLOSED_AFTER_SYNC (slip == 7)

/* Shared with the fast paths. */
byte qhead, qtail, fence;
bool published[TASKS], gate, needsWake;
mtype = { closed, vacant, asleep, roused, popping };
mtype nap = closed;
byte sleeper; /* the _pid of the last to nap */
bool parked[7], found[7]; /* by _pid: what closing the nap has made of it */

/* Under the lock. */
bool mu, opened, paused, stopped, waking;
byte limit = LIMIT, running, head, tail;
byte workers, idle, searching, retiring, toStart, toWake, toRetire;
byte applicants[3], owed; /* in order */
bool signalled[SUBMITTERS], passOn[SUBMITTERS];

/* For the checks alone. */
byte accepted, ran, returned;

#define freeRoom (limit + QUEUE - running - (tail - head))
#define unattended (owed > 0 && !waking)
#define ready (qhead < qtail && published[qhead])
#define mayPop (!gate && ready)
#define executing (running - (nap == asleep))
#define mayStart (running < limit && !paused)
#define canWake (searching == 0 && (idle > 0 || workers < limit))

inline syncQueue() {
	tail = qtail;
	d_step { head = qhead; tail = (tail < head -> head : tail) }
}

inline sync() {
	if
	:: head != tail || opened -> syncQueue()
	:: else
	fi
}

inline catchUp() {
	if
	:: NAP_CLOSED_AFTER_SYNC -> sync()
	:: else
	fi;
	d_step { nap != popping ->
		if
		:: nap == asleep && !NAP_OUTLASTS_LOCK -> running--; idle++; parked[sleeper] = true; nap = closed
		:: nap == roused -> running--; searching++; found[sleeper] = true; nap = closed
		:: nap == vacant -> nap = closed
		:: else
		fi;
		sleeper = (nap == closed -> 0 : sleeper)
	};
	if
	:: !NAP_CLOSED_AFTER_SYNC -> sync()
	:: else
	fi
}

inline lock() {
	d_step { !mu -> mu = true };
	catchUp()
}

inline seal() {
	if
	:: d_step { opened -> opened = false; fence = qtail };
		syncQueue()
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

inline claim() {
	cell = qtail;
	qtail++;
	accepted++;
	assert(!stopped)
}

inline pushQueue() {
	d_step {
		assert(running + qtail - qhead < limit + QUEUE);
		claim();
		fence = qtail + (freeRoom - owed > 1 -> freeRoom - owed - 1 : 0);
		opened = fence > qtail
	};
	d_step { published[cell] = true; cell = 0 };
	syncQueue()
}

/* The queue is sealed. The submitter sees the signal only after unlock. */
inline letIn(passes) {
	d_step {
		signalled[applicants[0]] = true;
		owed--;
		passOn[applicants[0]] = passes && owed > 0;
		waking = waking || passOn[applicants[0]];
		applicants[0] = applicants[1];
		applicants[1] = applicants[2];
		applicants[2] = 0
	};
	pushQueue()
}

inline admit() {
	do
	:: unattended && freeRoom > 0 ->
		seal();
		if
		:: freeRoom > 0 -> letIn(true)
		:: else
		fi
	:: else -> break
	od
}

inline handOff() {
	seal();
	do
	:: letIn(false);
		if
		:: owed > 0 && (freeRoom > 0 || HAND_OFF_PAST_ROOM) -> seal()
		:: else -> break
		fi;
		if
		:: freeRoom > 0 || HAND_OFF_PAST_ROOM
		:: else -> break
		fi
	od
}

inline findWorker() {
	do
	:: admit();
		atomic {
			if
			:: canWake && mayStart && (head != tail -> ready : unattended) -> send() /* wakeFor */
			:: else
			fi
		};
		if
		:: needsWake == (canWake && mayStart) -> break
		:: else -> needsWake = !needsWake
		fi;
		if
		:: needsWake && !NO_SECOND_LOOK -> syncQueue()
		:: else -> break
		fi
	od
}

inline dispatch() {
	if
	:: head != tail && unattended && freeRoom <= 0 -> /* tidyQueue */
		gate = true;
		if
		:: !NO_SECOND_ROOM_LOOK -> syncQueue()
		:: else
		fi
	:: else
	fi;
	findWorker();
	atomic { /* retireSurplus */
		do
		:: idle > 0 && (stopped && head == tail || workers - retiring > limit) -> idle--; retiring++; toRetire++
		:: else -> break
		od;
		gate = (running > 0 -> unattended && !GATE_OPEN_WHILE_OWING || running > limit || paused : gate)
	}
}

inline unlock() {
	dispatch();
	mu = false
}

inline pushed() {
	if
	:: !needsWake
	:: needsWake -> /* callWorker */
		if
		:: d_step { nap == asleep -> nap = roused }
		:: nap != asleep ->
			d_step { !mu -> mu = true };
			if
			:: d_step { !needsWake -> mu = false }
			:: d_step { needsWake && idle > 0 && ready -> idle--; searching++ };
				d_step { needsWake = false; mu = false; toWake++ }
			:: needsWake && !(idle > 0 && ready) -> catchUp(); unlock()
			fi
		fi
	fi
}

inline pop() {
	assert(mu || running <= limit && !paused);
	qhead++;
	ran++
}

proctype submitter(byte me) {
	byte left = (me < TASKS - SUBMITTERS -> 2 : 1), cell;
	bool applied;
	do
	:: left == 0 -> break
	:: else ->
		left--;
		if
		:: d_step { qtail < fence -> claim() }; /* queue.Put */
			d_step { published[cell] = true; cell = 0 };
			pushed()
		:: qtail >= fence -> /* submit */
			lock();
			seal();
			if
			:: stopped
			:: !stopped && freeRoom - owed > 0 -> pushQueue()
			:: d_step { !stopped && freeRoom - owed <= 0 -> /* apply */
					applicants[owed] = me;
					owed++;
					applied = true;
					if /* relieveSearcher */
					:: owed > 1 && searching == 1 && running == 0 && tail - head > 1 && (idle > 0 || workers < limit) -> send()
					:: else
					fi
				}
			fi;
			do
			:: unlock();
				if
				:: !applied -> break
				:: d_step { applied && signalled[me] && !passOn[me] -> applied = false; signalled[me] = false }; break
				:: d_step { applied && passOn[me] -> applied = false; signalled[me] = false; passOn[me] = false } /* follow */
				fi;
				lock();
				waking = NO_PASSING_ON;
				admit()
			od
		fi
	od
}

proctype worker() {
	bool busy;
	byte cell;
	do
	:: d_step { toStart > 0 -> toStart-- };
		lock();
		searching--;
		do /* next */
		:: admit();
			if
			:: mayStart && head == tail && owed > 0 -> handOff()
			:: else
			fi;
			if
			:: d_step { mayStart && head != tail && ready -> qhead++; head++; ran++; running++; busy = true }
			:: d_step { !(mayStart && head != tail && ready) -> idle++ }
			fi;
			dispatch();
			d_step {
				nap = (busy && head == tail && needsWake && owed == 0 && !stopped && nap == closed -> vacant : nap); /* offerNap */
				mu = false
			};
			do /* runQueue */
			:: !busy -> break
			:: busy -> false /* the task never ends */
			:: d_step { busy && mayPop -> pop() }
			:: busy && !mayPop ->
				if
				:: nap != vacant -> break
				:: d_step { nap == vacant -> nap = asleep; sleeper = _pid }
				fi;
				if
				:: d_step { parked[_pid] -> parked[_pid] = false; busy = false }
				:: found[_pid] -> break
				:: d_step { nap == roused && sleeper == _pid -> nap = popping };
					if
					:: d_step { !mayPop -> nap = roused }; break
					:: d_step { mayPop -> pop() }
					fi;
					d_step { nap = vacant; sleeper = 0 };
					if
					:: mayPop -> pushed()
					:: else
					fi
				fi
			od;
			if
			:: busy ->
				lock();
				d_step {
					if
					:: found[_pid] -> found[_pid] = false; searching--
					:: else -> running--
					fi;
					busy = false
				}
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
	byte cell;
	lock();
	if
	:: d_step { idle > 0 -> idle--; retiring++; toRetire++ } /* expire */
	:: paused = true;
		unlock();
		lock();
		paused = false
	:: LIMIT > 1 -> seal(); limit--
	:: seal();
		d_step {
			stopped = true;
			do
			:: owed > 0 -> owed--; signalled[applicants[owed]] = true; applicants[owed] = 0
			:: else -> break
			od;
			skip
		};
		gate = true;
		syncQueue();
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
	c_code { now.slip = atoi(getenv("SLIP")); };
	atomic {
		run submitter(0);
		run submitter(1);
#if SUBMITTERS > 2
		run submitter(2);
#endif
		run worker();
		run worker();
		run meddler()
	};
judge:
	timeout;
	assert(!mu);
	assert(running > 0 || head == qhead); /* nobody is left to count a pop */
	assert(accepted == ran + returned + qtail - qhead);
	assert(qhead == qtail || executing >= limit && !stopped);          /* a task could start */
	assert(owed == 0 || executing + qtail - qhead >= limit + QUEUE && !stopped) /* there is room */
}
