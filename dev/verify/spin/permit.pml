/*
 * Calls on spare places, in the manner of engine.pml. scripts/spin sets LIMIT, ROUNDS and SLIP.
 *
 * Three callers of Do or Acquire, of which one may give up while it waits. One more goroutine waits
 * for the pool to empty, shrinks it, closes it, or submits through the context of a call, which gives
 * that a record. A place may be held for ever. Room never runs out, and there are no tasks for workers.
 */
#define CALLERS 3

/* Each of these removes a safeguard, and must make the check fail. One build serves them all. */
byte slip;
#define OFFER_OPEN_UNDER_LOCK (slip == 1)
#define OFFER_PAST_CALLERS (slip == 2)
#define OFFER_PAST_WATCHER (slip == 3)
#define OFFER_OVER_LIMIT (slip == 4)
#define OFFER_WHEN_CLOSED (slip == 5)
#define GIVE_UP_WHEN_STARTED (slip == 6)
#define RECORD_FOR_ENDED_CALL (slip == 7)

/* Shared with the fast paths: the word of spares, and the record of each caller's job. */
bool open;
byte spare;
mtype = { ended, counted, recorded };
mtype job[CALLERS] = ended;

/* Under the lock. */
bool mu, offering, watching, closed;
byte limit = LIMIT, used, peak, offered;
chan line = [CALLERS] of { byte }; /* queued calls, in order */
bool signalled[CALLERS];

/* For the checks alone. */
byte held, records;

inline hold() {
	held++;
	assert(held <= limit)
}

inline begin() {
	used++;
	peak = (used > peak -> used : peak);
	hold()
}

inline lock() {
	d_step { !mu -> mu = true };
	d_step { /* closeOffer */
		if
		:: open ->
			used = used + offered - spare;
			if
			:: OFFER_OPEN_UNDER_LOCK -> offered = spare
			:: else -> open = false; offered = 0; spare = 0
			fi
		:: else
		fi
	}
}

inline unlock() {
	atomic {
		do
		:: len(line) > 0 && used < limit -> /* startCall */
			line ? first;
			begin();
			job[first] = recorded;
			records++;
			signalled[first] = true;
			first = 0
		:: else -> break
		od;
		watching = watching && used + len(line) > 0 /* notify */
	};
	d_step { /* openOffer */
		if
		:: offering && (len(line) == 0 || OFFER_PAST_CALLERS) && (!watching || OFFER_PAST_WATCHER) &&
		   (used <= limit || OFFER_OVER_LIMIT) && (!closed || OFFER_WHEN_CLOSED) ->
			offered = (used >= limit -> 0 : (peak < limit -> peak : limit) - used);
			spare = offered;
			open = true
		:: else
		fi;
		offering = false
	};
	mu = false
}

proctype caller(byte me) {
	byte left = ROUNDS, first;
	do
	:: left == 0 -> break
	:: else ->
		left--;
		if
		:: d_step { spare > 0 -> /* spares.take */
				spare--;
				hold();
				job[me] = counted;
				assert(mu || len(line) == 0 && !closed)
			}
		:: spare == 0 -> /* enter */
			lock();
			d_step {
				if
				:: closed -> signalled[me] = true
				:: !closed && len(line) < limit - used -> begin(); job[me] = counted; signalled[me] = true; offering = true
				:: else -> line ! me
				fi
			};
			unlock();
			if /* awaitRecord */
			:: signalled[me]
			:: me == 0 -> /* its context has ended */
				lock();
				d_step {
					if
					:: !signalled[me] -> line ?? eval(me)
					:: signalled[me] && job[me] == recorded && GIVE_UP_WHEN_STARTED -> job[me] = ended; held--
					:: else
					fi
				};
				unlock()
			fi;
			signalled[me] = false;
			if
			:: job[me] == ended -> break
			:: else
			fi
		fi;
		if
		:: true -> break /* it never ends */
		:: d_step { job[me] == counted -> job[me] = ended } /* TryEnd */
		:: job[me] == recorded
		fi;
		if
		:: d_step { job[me] != recorded && open -> spare++; held-- } /* spares.giveBack */
		:: job[me] == recorded || !open -> /* leave */
			lock();
			d_step {
				records = records - (job[me] == recorded);
				job[me] = ended;
				used--;
				held--;
				offering = true
			};
			unlock()
		fi
	od
}

proctype meddler() {
	byte first;
	lock();
	if
	:: watching = true /* Wait */
	:: closed = true   /* Shutdown */
	:: LIMIT > 1 -> limit = 1
	:: job[1] == counted -> /* begun */
		d_step { /* SetRecord */
			if
			:: job[1] == counted -> job[1] = recorded; records++
			:: job[1] == ended && RECORD_FOR_ENDED_CALL -> records++
			:: else
			fi
		}
	fi;
	unlock()
}

init {
	c_code { now.slip = atoi(getenv("SLIP")); };
	atomic { run caller(0); run caller(1); run caller(2); run meddler() };
judge:
	timeout;
	assert(!mu);
	assert(held == used + offered - spare);
	assert(records == (job[0] == recorded) + (job[1] == recorded) + (job[2] == recorded));
	assert(len(line) == 0 || held >= limit); /* a place is free */
	assert(!watching || held > 0)            /* the pool is empty */
}
