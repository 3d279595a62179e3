"""What all the cells of one run share."""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from compatrix.binaries.machine import libraries
from compatrix.envs.resolver import Resolver
from compatrix.model.matrix import Matrix
from compatrix.model.row import Row
from compatrix.results.store import Store
from compatrix.runner.execute import variables
from compatrix.runner.execute.jobs import JobRunner
from compatrix.runner.execute.launcher import Launcher
from compatrix.runner.execute.memory import MemoryBudget
from compatrix.runner.execute.retry import RetryPolicy
from compatrix.runner.keeping import keep_files
from compatrix.runner.listener import Listener
from compatrix.runner.options import RunOptions
from compatrix.runner.plan import Host
from compatrix.runner.reuse import exports
from compatrix.runner.reuse.passes import PassCache
from compatrix.runner.reuse.steps import ReusingSteps
from compatrix.sources import emulation
from compatrix.system import cache, machine
from compatrix.system.hashing import digest
from compatrix.system.limits import shell_limits


@dataclass(frozen=True)
class RunContext:
    matrix: Matrix
    options: RunOptions
    resolver: Resolver
    store: Store
    listener: Listener
    host: Host
    #: The machine's description, and a hash of the variables and the limits on memory.
    machine: str
    settings_hash: str
    policy: RetryPolicy
    launcher: Launcher
    steps: ReusingSteps
    jobs: JobRunner
    #: Every row so far, new or kept.
    rows: list[Row] = field(default_factory=list)
    #: For each artifact, the cell that was the first to check that it imports.
    first_importers: dict[str, str] = field(default_factory=dict)
    #: What is the same for a check in most cells, so that it is worked out once. Whatever runs may
    #: change a file, and so empties `changed_reads`.
    probe_hashes: dict[object, str] = field(default_factory=dict)
    changed_reads: dict[object, str | None] = field(default_factory=dict)

    @functools.cached_property
    def libraries(self) -> frozenset[str]:
        """Those that this machine supplies to a check."""
        own = {**os.environ, **variables.result_affecting(self.matrix.env)}
        return libraries(own.get("LD_LIBRARY_PATH", ""))

    def report(self, rows: Sequence[Row], *, new: bool) -> None:
        self.rows.extend(rows)
        self.listener.ended(rows, new)


def describe_host(options: RunOptions) -> Host:
    emulates = options.emulate and emulation.applies(emulation.GUEST)
    emulated = emulation.GUEST if emulates else None
    return Host(machine.subdir(), bool(machine.gpu()), emulated, options.solve_only)


@contextlib.contextmanager
def open_context(
    resolver: Resolver, options: RunOptions, listener: Listener
) -> Iterator[RunContext]:
    """Wires the layers together: retries round reuse, and reuse round the launcher."""
    hidden = resolver.matrix.hides_variables
    env_vars = variables.result_affecting(resolver.matrix.env, hidden=hidden)
    settings_hash = digest(env_vars, options.memory, shell_limits())
    policy = RetryPolicy(options.reuse and not options.python, options.repeat, options.confirms)
    memory = MemoryBudget(options.memory or int(machine.memory() * 0.8), options.threads)
    launcher = Launcher(env_vars, memory, has_views=policy.speedups, hidden=hidden)
    keep = functools.partial(keep_files, options.keep) if options.keep else None
    with cache.in_use(), Store(resolver.out) as store:
        passes = PassCache(store, fresh=options.fresh) if policy.speedups else None
        # A run that passes over the stored passes may disprove one.
        checks_them = options.fresh or options.repeat > 1 or not policy.speedups
        on_failure = store.forget_passes if checks_them else None
        context_hash = digest(machine.describe(), settings_hash)
        steps = ReusingSteps(resolver, launcher, passes, context_hash, on_failure)
        try:
            yield RunContext(
                resolver.matrix,
                options,
                resolver,
                store,
                listener,
                describe_host(options),
                machine.describe(),
                settings_hash,
                policy,
                launcher,
                steps,
                JobRunner(steps, policy, options.threads, keep),
            )
        finally:
            launcher.close()
    exports.sweep()
