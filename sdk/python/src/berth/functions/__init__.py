"""Runs Python functions and instances of classes on a cluster, under openYuanrong's names.

The model
---------
A *program* is the process that called `init`. A *worker* is an ordinary Berth job with one
instance, which the program submits and then dials. The server places, caps and charges workers,
and never sees a call. Workers dial nobody and hold no token, so a program can run on a laptop. What
a worker invokes goes back over its *link*, and the program schedules it with everything else.

Pools. Functions with equal options share a `Pool`, which grows with its backlog and shrinks when it
is idle or others wait (`_yielding`). An `Instance` is one worker with an ordered queue. A call that
waits for another lends its room (`_lending`), and fails if that cannot be enough (`_deadlock`).

References. A result goes straight to its caller, so the loss of a worker loses no value. An
`ObjectRef` is the cell that holds it, and Python's own counting frees it. A reference that crosses
a link is kept by the sender until the receiver has let go or is gone (`_peer`). Large values lie in
anonymous shared memory, which the kernel counts in the same way (`_memory`). The workers on
another machine fetch one copy between them (`_neighbours`).

Leases. Nothing depends on a program cleaning up. A queued worker times out unless its program renews
it, a started one leaves unless it is dialled soon, and a dialled one is killed by the kernel when its
program's *lifeline* closes (`_launch`, `_gate`).

Trust. Unpickling is running code, so nothing is read from a peer until it has proved that it has the
worker's key. That is in the job's environment, which only its owner and admins can see (`_gate`).

Threads. One lock guards the runtime of a process, and nothing blocks while it is held. A thread that
waits for a result reads the sockets itself, so a call costs no hand-off (`_reactor`).

The design that was rejected has workers dial each other and keep their own results, as Ray's do. It
saves a hop between workers, but needs routes between all nodes, a token on each, and a way to compute
lost values again, which would repeat work that nobody asked to have repeated.

Where things are
----------------
public       program, config, function, instance, values, ref, errors
everywhere   _session, _reactor, _link, _peer, _value, _memory, _resume
the program  _program, _call, _lane, _pool, _instance, _remote, _lending, _deadlock, _yielding
its cluster  _cluster, _spec, _launch, _waiting, _dial, _tunnel, _output, _bundle, _upload, _private
a worker     _gate, _worker, _task, _guest, _neighbours
"""
