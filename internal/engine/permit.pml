/*
 * Permits (permit.go), in the manner of engine.pml. scripts/spin sets LIMIT, ROUNDS and SLIP.
 *
 * Three callers of Acquire, of which one may give up while it waits, and one goroutine that waits
 * for the pool to empty or shrinks it. A permit may be held for ever. Room never runs out, and
 * there are no tasks for workers.
 */
#define CALLERS 3

/* Each of these removes a safeguard, and must make the check fail. */
#define OFFER_OPEN_UNDER_LOCK (SLIP == 1)
#define OFFER_PAST_CALLERS (SLIP == 2)
#define OFFER_PAST_WATCHER (SLIP == 3)
#define OFFER_OVER_LIMIT (SLIP == 4)
#define GIVE_UP_WHEN_GRANTED (SLIP == 5)

/* Shared with the fast paths: the word of quota.Spares. */
bool open;
byte spare;
bool withdrawn; /* the context of caller 0 has ended */

/* Under the lock. */
bool mu, offering, watching, emptied;
byte limit = LIMIT, running, peak, offered;
chan lane = [CALLERS] of { byte }; /* waiting callers, in order */
bool met[CALLERS], dropped;

/* For the checks alone. */
byte held;

inline hold() {
	held++;
	assert(held <= limit)
}

inline lock() {
	d_step { !mu -> mu = true };
	d_step { /* closeOffer */
		if
		:: open ->
			running = running + offered - spare;
			if
			:: OFFER_OPEN_UNDER_LOCK -> offered = spare
			:: else -> open = false; offered = 0; spare = 0
			fi
		:: else
		fi
	}
}

inline next() {
	atomic {
		do
		:: len(lane) > 0 && running < limit ->
			lane ? first;
			if
			:: first == 0 && withdrawn -> dropped = true
			:: else -> /* grant */
				running++;
				peak = (running > peak -> running : peak);
				hold();
				met[first] = true
			fi;
			first = 0
		:: else -> break
		od
	}
}

inline unlock() {
	next();
	emptied = emptied || watching && running + len(lane) == 0; /* notify */
	d_step { /* openOffer */
		if
		:: offering && (len(lane) == 0 || OFFER_PAST_CALLERS) && (!watching || OFFER_PAST_WATCHER) &&
		   (running <= limit || OFFER_OVER_LIMIT) ->
			offered = (running >= limit -> 0 : (peak < limit -> peak : limit) - running);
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
		:: d_step { spare > 0 -> spare--; hold(); assert(mu || len(lane) == 0) } /* Spares.Take */
		:: spare == 0 -> /* acquireSlow */
			lock();
			lane ! me;
			next();
			offering = met[me];
			unlock();
			if /* awaitPermit */
			:: met[me]
			:: me == 0 ->
				withdrawn = true;
				lock();
				d_step {
					if
					:: dropped
					:: !dropped && !met[me] -> lane ?? eval(me)
					:: met[me] -> met[me] = !GIVE_UP_WHEN_GRANTED; held = held - GIVE_UP_WHEN_GRANTED
					fi;
					withdrawn = false;
					dropped = false
				};
				unlock()
			fi;
			if
			:: d_step { met[me] -> met[me] = false }
			:: !met[me] -> break
			fi
		fi;
		if
		:: true -> break /* it never calls done */
		:: d_step { open -> spare++; held-- } /* Spares.Return */
		:: !open -> /* release */
			lock();
			d_step { running--; held--; offering = true };
			unlock()
		fi
	od
}

proctype meddler() {
	byte first;
	lock();
	if
	:: watching = true; /* Wait */
		unlock();
		emptied;
		lock();
		d_step { watching = false; emptied = false }
	:: LIMIT > 1 -> limit = 1
	fi;
	unlock()
}

init {
	atomic { run caller(0); run caller(1); run caller(2); run meddler() };
judge:
	timeout;
	assert(!mu);
	assert(held == running + offered - spare);
	assert(len(lane) == 0 || held >= limit); /* a permit is free */
	assert(!watching || held > 0)            /* the pool is empty */
}
