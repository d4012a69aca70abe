// SPDX-License-Identifier: BSD-2-Clause
// What the report's words and counters mean.

const TERMS = {
  running: 'On a CPU.',
  runnable: 'Ready to run, but waiting for a CPU: preempted, throttled by a cgroup, or just woken.',
  asleep: 'Off the CPU until something happens, such as I/O, a timer or the release of another lock.',
  handover: 'The lock was free, and its next holder had yet to get a CPU. Nobody held it.',
  observed: 'The lock itself, or a tracepoint, named this holder.',
  inferred: 'This holder follows from who got the lock and who woke its waiters.',
  estimated: 'The lock was so busy that its holders, or its short waits, were sampled.',
  'untraced spinning': 'Spinning for a lock that fires no tracepoint. Its time is estimated from samples.',
  unseen: 'Time in which a thread may or may not have waited for a lock. lockstat cannot tell which.',
  service: 'The first of these that a task has: its pod, container, systemd unit or program name.',
  gain:
    'A ceiling on what removing the waiting gives those threads, from free CPUs, their other work and the next lock.',
  unfinished: 'A wait that had not ended when tracing stopped, and is counted up to then.',
  'p50, p99': 'Half of the waits, or 99 in 100, were no longer than this.',
};

const COUNTERS = {
  total: 'all waits, good and bad',
  bad: 'waits that were lost or not fully recorded',
  bad_percent: 'their share of all waits',
  task: 'lost, as too many tasks waited at once',
  stack: 'recorded without a stack',
  time: 'lost, as they ended before they began',
  data: 'recorded without some keys, as the table was full',
  acquire: 'lockdep events out of order',
  release: 'lockdep events out of order',
  acquired: 'ends without a begin',
  contended: 'begins without an end',
  recursion_misses: 'events for which the kernel ran no hook',
  began_before_tracing: 'waits that were under way at the start',
  below_min_wait: 'waits that --min-wait left out',
  not_in_histogram: 'waits in the totals, but not in the percentiles',
  stack_cache_mismatches: 'cached stacks that proved wrong',
  lost_spin_samples: 'samples of spinning that found no room',
  lost_holder_events: 'events of holders that came too fast',
  lost_records: 'records that perf lost',
  lost_sleeps: 'sleeps of no known kind that found no room',
  not_in_budget: 'waits and exits of threads that found no room',
  merged_intervals: 'intervals that were joined for a slow reader',
  user_stack: 'waits whose user stack is incomplete, for this reason',
  waits_handled: 'waits that the hooks saw, also those filtered out',
  cache: 'uses of the cache of kernel stacks',
  own_cpu_ns: 'the CPU time of lockstat and its hooks',
  bpf_time_ns: 'the time of the two main hooks, as the kernel counts it',
};

// A family of counters has one entry, under their common start.
const counterText = (name) =>
  COUNTERS[name] ?? COUNTERS[Object.keys(COUNTERS).find((start) => name.startsWith(`${start}_`))];

function termsSection() {
  return section('terms', 'What the words mean', null,
    make('dl', {}, Object.entries(TERMS).map(([term, text]) => [make('dt', {}, term), make('dd', {}, text)])));
}

function debugSection({debug, cost}) {
  const counter = ([name, value]) => make(value ? 'div' : 'div.faint', {}, make('code', {}, name),
    make('span', {}, count(value)), make('small.faint', {}, counterText(name)));
  return section('debug', 'How far to trust this', null,
    make('div.counters', {}, Object.entries({...debug, ...cost}).filter(([, value]) => value !== null).map(counter)));
}
