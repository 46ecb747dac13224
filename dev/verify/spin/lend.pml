/*
 * Lending, with waits that are cancelled, in the manner of engine.pml. scripts/spin sets LIMIT, ROUNDS
 * and SLIP. The names are those of internal/admit.
 *
 * One pool and five tasks. PARENT submits FIRST and SECOND and waits for both; FIRST submits INNER and
 * waits for it; nobody waits for STRANGER. Each wait may be cancelled at any moment and begun again, up to
 * ROUNDS times. A task may end with its subtasks unfinished, or execute for ever. All of lending is under
 * the lock, so each turn is one step. Keys, permits, pauses, Yield and the order of the queue are left out.
 */
#define PARENT 0
#define FIRST 1
#define SECOND 2
#define INNER 3
#define STRANGER 4
#define TASKS 5
#define NONE TASKS

/* Each of these removes a safeguard, and must make the check fail. One build serves them all. */
byte slip;
#define GO_ON_BESIDE_BORROWER (slip == 1)
#define LEND_TWICE (slip == 2)
#define NO_FREE_PLACE (slip == 3)        /* for a task whose borrower has its own */
#define NO_CLAIM_AT_WAIT (slip == 4)
#define NO_CLAIM_ON_RETURN (slip == 5)   /* of a place to its lender */
#define NO_RELEASE_ON_RETURN (slip == 6) /* likewise */
#define SIGNAL_TWICE (slip == 7)

mtype = { unborn, queued, running, ended, noWait, underWay, over, released };

/* Under the lock. A lent place is held by a stack of tasks. */
mtype state[TASKS] = unborn, wait[TASKS] = noWait;
byte below[TASKS] = NONE, above[TASKS] = NONE, used;
bool due[TASKS]; /* its claim; one that is blocked is as good as none, while there is no free place */

/* The channel of each task's waiter. */
byte wake[TASKS];

/* For the checks alone. */
byte executing;

hidden byte i, at, lender, under, upper;

#define waiterOf(t) (t == INNER -> FIRST : (t == FIRST || t == SECOND -> PARENT : NONE))
#define awaited(t) (waiterOf(t) != NONE && wait[waiterOf(t) % TASKS] == underWay)
#define finished(t) (t == PARENT -> state[FIRST] == ended && state[SECOND] == ended : state[INNER] == ended)

inline execute() {
	executing++;
	assert(executing <= LIMIT)
}

/* The walk up from t, through those who wait for it or for its place. */
inline lenderFor(t) {
	lender = NONE;
	at = t;
	do
	:: lender == NONE && at != NONE ->
		at = (awaited(at) -> waiterOf(at) : below[at]);
		lender = (at != NONE && (above[at % TASKS] == NONE || LEND_TWICE) -> at : NONE)
	:: else -> break
	od;
	skip
}

/* The walk down from t. */
inline claimAwaited(t) {
	due[FIRST] = due[FIRST] || t == PARENT && awaited(FIRST) && state[FIRST] == queued;
	due[SECOND] = due[SECOND] || t == PARENT && awaited(SECOND) && state[SECOND] == queued;
	due[INNER] = due[INNER] || (t == FIRST || t == PARENT && awaited(FIRST)) && awaited(INNER) && state[INNER] == queued
}

inline releaseWaits(t) {
	if
	:: wait[t] == over && (above[t] == NONE || GO_ON_BESIDE_BORROWER) -> wait[t] = released; wake[t]++
	:: else
	fi
}

inline leave(t) {
	under = below[t];
	upper = above[t];
	below[t] = NONE;
	above[t] = NONE;
	if
	:: upper != NONE -> below[upper] = under
	:: else
	fi;
	if
	:: under != NONE -> above[under] = upper
	:: under == NONE && upper == NONE -> used--
	:: else
	fi;
	if /* neighbourLeft */
	:: under != NONE && upper == NONE && !NO_RELEASE_ON_RETURN -> releaseWaits(under)
	:: else
	fi;
	if
	:: under != NONE && upper == NONE && !NO_CLAIM_ON_RETURN -> claimAwaited(under)
	:: else
	fi
}

/* Those that want their places back take free ones, ahead of all queued tasks. */
inline refresh() {
	for (i : PARENT .. FIRST) {
		if
		:: wait[i] == over && above[i] != NONE && used < LIMIT && !NO_FREE_PLACE -> /* moveToFreePlace */
			leave(i);
			used++;
			releaseWaits(i)
		:: else
		fi
	};
	skip
}

inline endWait(t) {
	wait[t] = over;
	releaseWaits(t)
}

proctype task(byte me) {
	byte left = (me <= FIRST -> ROUNDS : 0);
	do
	:: d_step { state[me] == queued && (due[me] || used < LIMIT) -> /* a turn of some worker's */
			due[me] = false;
			lenderFor(me);
			if
			:: lender != NONE -> above[lender] = me; below[me] = lender; state[me] = running; execute()
			:: lender == NONE && used < LIMIT -> used++; state[me] = running; execute()
			:: else /* its claim is blocked */
			fi
		}
	:: state[me] == running -> break
	od;
	if
	:: me == PARENT -> state[FIRST] = queued; state[SECOND] = queued
	:: me == FIRST -> state[INNER] = queued
	:: else
	fi;
	do
	:: true -> false /* it executes for ever */
	:: true -> break
	:: d_step { left > 0 && !finished(me) -> /* Lend */
			left--;
			executing--;
			wait[me] = underWay;
			if
			:: !NO_CLAIM_AT_WAIT -> claimAwaited(me)
			:: else
			fi
		};
		if /* EndAt */
		:: skip
		:: d_step { /* its context has ended: signal */
				if
				:: wait[me] == underWay -> endWait(me); refresh()
				:: wait[me] == released && SIGNAL_TWICE -> wake[me]++
				:: else
				fi
			}
		fi;
		d_step { wake[me] > 0 -> wake[me]--; assert(wait[me] == released); wait[me] = noWait; execute() }
	od;
	skip;
	d_step { /* Finish */
		executing--;
		state[me] = ended;
		leave(me);
		refresh();
		if
		:: awaited(me) && finished(waiterOf(me)) -> at = waiterOf(me); endWait(at); refresh()
		:: else
		fi
	}
}

init {
	c_code { now.slip = atoi(getenv("SLIP")); };
	atomic {
		state[PARENT] = queued;
		state[STRANGER] = queued;
		run task(PARENT);
		run task(FIRST);
		run task(SECOND);
		run task(INNER);
		run task(STRANGER)
	};
judge:
	timeout;
	d_step {
		under = 0;
		for (i : 0 .. TASKS - 1) {
			lenderFor(i);
			under = under + (state[i] == running && below[i] == NONE);
			assert(state[i] != queued || used == LIMIT && lender == NONE); /* it could start */
			assert(wait[i] != over || used == LIMIT && above[i] != NONE);  /* it could go on */
			assert(wake[i] == 0)
		};
		assert(under == used)
	}
}
