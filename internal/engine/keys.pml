/*
 * Keys (keys.go), the inbox (inbox.go) and the queue's owner (owner.go), in the manner of
 * engine.pml. scripts/spin sets LIMIT, TASKS (at most 6) and SLIP.
 *
 * Two submitters, up to two workers, and two keys with a limit of 1. One submitter sends to key 0.
 * The other sends one task to key 0, and then one to key 1. Streaks are left out: any submit under
 * the lock may open the inbox or give its key the queue. Any key that can start may be next.
 * Room never runs out, and no worker retires.
 */
#define ROOT 2

/* Each of these removes a safeguard, and must make the check fail. */
#define NO_SECOND_LOOK (SLIP == 1) /* at the inbox, after storing needsWake */
#define SEAL_WITHOUT_DRAIN (SLIP == 2)
#define POP_PAST_ENTRIES (SLIP == 3)
#define PUSH_TO_NEXT_OWNER (SLIP == 4)
#define POP_FROM_NEXT_OWNER (SLIP == 5)

/* A task is its key, and its number among those that the key has accepted. It is never 0. */
#define keyOf(task) ((task) / 8)
#define numberOf(task) ((task) % 8)

/*
 * Shared with the fast paths. A cell is 0 until it is published. Each owner gets a new queue, and
 * the old one stays sealed and shut, so current has a bit for each goroutine that has the new one.
 */
byte qhead, qtail, cells[TASKS], current, hot = ROOT;
byte inHead, inTail, letters[TASKS];
bool opened, inboxOpen, gate, needsWake;

/* Under the lock. */
bool mu, running[2];
byte owner = ROOT, head, tail, serial;
byte workers, idle, searching, toStart, toWake;
chan lane[2] = [TASKS] of { byte, byte }; /* entries: age and task, oldest first */

/* For the checks alone. */
byte accepted[2], started[2];
bool underWay[2];

#define me (1 << _pid)
#define queueAge(position) ((position) * 8 + 7)
#define ready (qhead < qtail && cells[qhead] != 0)
#define inboxReady (inHead < inTail && letters[inHead] != 0)
#define permitFree (running[0] + running[1] < LIMIT)
#define inQueue(k) (owner == k && head != tail)
#define canStart(k) (permitFree && !running[k] && (len(lane[k]) > 0 || inQueue(k)))
#define canWake (searching == 0 && (idle > 0 || workers < LIMIT))
#define pushCouldStart (permitFree && (inboxOpen || owner == ROOT || !running[owner]))

inline accept() {
	accepted[key]++;
	task = key * 8 + accepted[key]
}

/* A key's tasks start one at a time, in the order in which they were accepted. */
inline start() {
	assert(keyOf(task) == key && !underWay[key] && underWay[1 - key] < LIMIT);
	underWay[key] = true;
	started[key]++;
	assert(numberOf(task) == started[key]);
	task = 0
}

inline syncCounts() {
	tail = qtail;
	d_step { head = qhead; tail = (tail < head -> head : tail) }
}

inline enqueue(t) {
	serial++;
	lane[keyOf(t)] !! tail * 8 + serial, t
}

/* Each letter takes one step, since only the lock's holder reads the head. */
inline sortInbox() {
	do
	:: d_step { inboxReady -> enqueue(letters[inHead]); letters[inHead] = 0; inHead++ }
	:: !inboxReady -> break
	od
}

inline lock() {
	d_step { !mu -> mu = true };
	if
	:: head != tail || opened -> syncCounts()
	:: else
	fi
}

inline seal() {
	if
	:: d_step { opened -> opened = false };
		syncCounts()
	:: d_step { inboxOpen -> inboxOpen = false }; /* drainInbox */
		do
		:: d_step { inboxReady -> enqueue(letters[inHead]); letters[inHead] = 0; inHead++ }
		:: inHead == inTail || SEAL_WITHOUT_DRAIN && !inboxReady -> break
		od
	:: !opened && !inboxOpen
	fi
}

inline giveQueue() {
	gate = true;
	syncCounts();
	do /* moveToEntries */
	:: d_step { ready -> lane[owner] !! queueAge(qhead), cells[qhead]; cells[qhead] = 0; qhead++ }
	:: qhead == qtail -> break
	od;
	atomic { head = tail; owner = key; hot = key; current = 0; gate = false }
}

/* It sets queueFirst if the oldest task of k is the queue's head, and not an entry. */
inline oldest(k) {
	if
	:: len(lane[k]) > 0 -> lane[k] ? <age, _>; queueFirst = inQueue(k) && queueAge(head) < age; age = 0
	:: else -> queueFirst = true
	fi
}

inline wakeWorker() {
	searching++;
	if
	:: idle > 0 -> idle--; toWake++
	:: else -> workers++; toStart++
	fi
}

inline wakeFor(k) {
	oldest(k);
	if
	:: !queueFirst || ready -> wakeWorker()
	:: else /* its submitter will call */
	fi;
	queueFirst = false
}

inline findWorker() {
	do
	:: if
		:: d_step { canWake && canStart(0) -> wakeFor(0) }
		:: d_step { canWake && canStart(1) -> wakeFor(1) }
		:: !canWake || !canStart(0) && !canStart(1)
		fi;
		if
		:: canWake && pushCouldStart && inboxOpen && inboxReady -> /* serveInbox */
			if
			:: d_step { wakeWorker() }
			:: idle == 0 -> sortInbox()
			fi
		:: else ->
			if
			:: needsWake == (canWake && pushCouldStart) -> break
			:: else -> needsWake = !needsWake
			fi;
			if
			:: needsWake && !(NO_SECOND_LOOK && inboxOpen) -> syncCounts()
			:: else -> break
			fi
		fi
	od
}

inline unlock() {
	findWorker();
	gate = inboxOpen || len(lane[0]) + len(lane[1]) > 0 && !POP_PAST_ENTRIES; /* mayPop */
	mu = false
}

inline pushed() {
	if
	:: needsWake -> lock(); unlock()
	:: else
	fi
}

proctype submitter(byte left; bit lastKey) {
	byte task, cell, age;
	bit key;
	bool queueFirst, isHot;
	do
	:: left == 0 -> break
	:: else ->
		d_step { left--; key = (left == 0 -> lastKey : 0); isHot = hot == key; current = current | isHot * me };
		if
#define mayPush (isHot && opened && (current & me || PUSH_TO_NEXT_OWNER))
		:: d_step { mayPush -> accept(); cell = qtail; qtail++ }; /* hotKey.push */
			d_step { cells[cell] = task; cell = 0; task = 0 };
			pushed()
		:: !mayPush ->
			if
			:: d_step { inboxOpen -> accept(); cell = inTail; inTail++ }; /* inbox.push */
				d_step { letters[cell] = task; cell = 0; task = 0 };
				pushed()
			:: !inboxOpen ->
				lock();
				seal();
				if
				:: if
					:: owner != key -> giveQueue()
					:: else
					fi;
					d_step { accept(); cell = qtail; qtail++; opened = true }; /* pushAndOpen */
					d_step { cells[cell] = task; cell = 0; task = 0 };
					syncCounts()
				:: d_step { accept(); enqueue(task); task = 0 };
					if
					:: inboxOpen = true /* openInbox */
					:: skip
					fi
				fi;
				unlock()
			fi
		fi;
		d_step { key = 0; isHot = false; current = current & ~me }
	od
}

inline take(k) {
	oldest(k);
	busy = !queueFirst || ready;
	if
	:: !queueFirst -> lane[k] ? _, task
	:: queueFirst && ready -> task = cells[qhead]; cells[qhead] = 0; qhead++; head++; current = current | me
	:: else
	fi;
	if
	:: busy -> key = k; running[k] = true; start()
	:: else -> queueFirst = false
	fi
}

proctype worker() {
	byte task, age;
	bit key;
	bool busy, fromQueue, queueFirst;
	d_step { toStart > 0 -> toStart-- };
	lock();
	searching--;
	do /* next */
	:: do
		:: d_step { canStart(0) -> take(0) }; break
		:: d_step { canStart(1) -> take(1) }; break
		:: !canStart(0) && !canStart(1) ->
			if
			:: inboxOpen && inboxReady -> sortInbox()
			:: else -> break
			fi
		od;
		atomic { idle = idle + !busy; fromQueue = queueFirst; queueFirst = false };
		unlock();
		if
		:: busy ->
#define mayPop (fromQueue && !gate && ready && (current & me || POP_FROM_NEXT_OWNER))
			do /* runQueue */
			:: true -> false /* the task never ends */
			:: d_step { mayPop -> underWay[key] = false; task = cells[qhead]; cells[qhead] = 0; qhead++; start() }
			:: !mayPop -> break
			od;
			lock();
			d_step { running[key] = false; underWay[key] = false; key = 0; busy = false; fromQueue = false; current = current & ~me }
		:: else ->
			d_step { toWake > 0 -> toWake-- };
			lock();
			searching--
		fi
	od
}

#define stuck(k) (started[k] < accepted[k] && !underWay[k] && underWay[1 - k] < LIMIT)

init {
	atomic { run submitter(TASKS - 2, 0); run submitter(2, 1); run worker(); run worker() };
judge:
	timeout;
	assert(!mu);
	assert(accepted[0] + accepted[1] == TASKS);
	assert(!stuck(0) && !stuck(1)) /* a task could start */
}
