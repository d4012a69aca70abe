// SPDX-License-Identifier: BSD-2-Clause
// Builds the page from the JSON reports that html.c has embedded in it.

const reports = Object.fromEntries([...document.querySelectorAll('script[data-name]')].map(
  (script) => [script.dataset.name, JSON.parse(script.textContent)]));
const main = reports.callers;

const lockName = (lock) => lock.name ?? lock.address ?? '[unnamed]';

function leftOut(report) {
  const {rows, contended, wait_total_ns: total} = report.totals;
  return rows > report.rows.length &&
    make('p.faint', {},
      `These are the first ${count(report.rows.length)} of ` +
        `${count(rows)} rows, which in all have ${count(contended)} waits and ${time(total)}.`);
}

const FIGURES = [
  numbers('Total wait', (row) => row.wait_total_ns, time),
  numbers('Share', (row) => row.share_percent, (share) => [`${share.toFixed(1)}%`, meter(share)]),
  numbers('Waits', (row) => row.contended,
    (number, row) => count(number) + (row.unfinished ? ` (${count(row.unfinished)} unfinished)` : '')),
  numbers('p50', (row) => row.p50_ns, time),
  numbers('p99', (row) => row.p99_ns, time),
  numbers('Longest', (row) => row.wait_max_ns, time),
  {heading: 'Lengths', value: (row) => row.avg_wait_ns, show: (_, row) => spark(row.histogram), style: 'chart'},
];

const VIEWS = {
  callers: ['Caller', [names('Caller', (row) => frameText(row.caller)), names('Type', (row) => row.type)]],
  classes: ['Lock name', [names('Lock', (row) => lockName(row.class)), names('Type', (row) => row.class.type ?? '')]],
  locks: [
    'Lock',
    [
      names('Lock', (row) => lockName(row.lock)),
      names('Which', (row) => row.lock.path ?? row.lock.instance ?? row.lock.address ?? ''),
      names('Type', (row) => row.lock.type ?? '')
    ]
  ],
  threads: ['Thread', [names('Thread', (row) => taskText(row.thread))]],
  processes: ['Process', [names('Process', (row) => taskText(row.process))]],
  cgroups: ['Cgroup', [names('Cgroup', (row) => row.cgroup)]],
  hosts: ['Host', [names('Host', (row) => row.host)]],
};

function rowDetails(row) {
  const parts = [`shortest ${time(row.wait_min_ns)}`, `average ${time(row.avg_wait_ns)}`, `p90 ${time(row.p90_ns)}`];
  if ('spin_ns' in row) parts.push(`spinning ${time(row.spin_ns)}`, `asleep ${time(row.sleep_ns)}`);
  return [
    make('p', {}, [...parts, `${count(row.failed)} failed`].join(' · ')), row.caller?.source && stackText([row.caller]),
    row.histogram.length > 0 && histogramChart(row.histogram)
  ];
}

function waitsSection() {
  return tabbed('waits', 'Waits',
    Object.entries(VIEWS)
      .filter(([name]) => reports[name])
      .map(([name, [label, keys]]) => [label,
             () =>
               make('div', {}, table([...keys, ...FIGURES], reports[name].rows, rowDetails), leftOut(reports[name]))]));
}

function flameSection() {
  return tabbed('flame', 'Flame graph', [
    ['Waiters', 'stacks', 'stack'], ['Holders', 'holder_stacks', 'holder-stack']
  ].filter(([, name]) => reports[name]).map(([label, name, key]) => [label, () => flameGraph(reports[name], key)]));
}

const STATE_TEXTS = {
  unknown: 'state unknown',
  handover: 'handover: the lock was free, and the next holder had yet to get a CPU',
};

function reasonText(reason) {
  const steps = reason.chain.filter((link) => link.state !== 'queued')
                  .map((link) => `waits for ${lockName(link.lock)}, held by ${taskText(link.holder)}` +
                      (link.evidence === 'inferred' ? ' by inference' : ''));
  const writer = reason.chain.find((link) => link.state === 'queued');
  const state = STATE_TEXTS[reason.state] ?? reason.state;
  return (steps.join(', which ') || state + (reason.stack.length ? ` in ${reason.stack[0].function}` : '')) +
    (writer ? `; blocks the writer ${taskText(writer.holder)}, behind which readers queue` : '');
}

function holdersSection() {
  const evidence = (row) => row.evidence === 'mixed' ?
    `${Math.floor(100 * row.observed_ns / row.wait_total_ns)}% observed` :
    row.evidence ?? '';
  const estimate = (row) => row.estimated_ns ? `${percent(row.estimated_ns, row.wait_total_ns)} estimated` : '';
  const share = (row, reason) => `${percent(reason.wait_ns, row.wait_total_ns)} ${reasonText(reason)}`;
  return reports.holders &&
    section('holders', 'Holders', null,
      make('p.faint', {}, 'Each is charged for the waiting that built up while it held a lock.'),
      table(
        [
          names('Holder', (row) => taskText(row.holder)), ...FIGURES.slice(0, 3),
          numbers('Max hold', (row) => row.hold_max_ns, (ns) => ns ? time(ns) : ''),
          names('Evidence', (row) => [evidence(row), estimate(row)].filter(Boolean).join('; ')),
          names('Mostly', (row) => row.reasons.length ? share(row, row.reasons[0]) : '')
        ],
        reports.holders.rows,
        (row) => row.reasons.map((reason) => [make('div', {}, share(row, reason)), stackText(reason.stack)])),
      leftOut(reports.holders));
}

function slowestSection() {
  const waits = (reports.holders ?? main).slowest ?? [];
  const holder = names('Held by', (wait) => taskText(wait.holder) + (wait.evidence ? `, ${wait.evidence}` : ''));
  return waits.length > 0 &&
    section('slowest', 'Slowest waits', null,
      table(
        [
          names('Began', (wait) => wait.start),
          numbers('Wait', (wait) => wait.wait_ns, (ns, wait) => time(ns) + (wait.unfinished ? ' (unfinished)' : '')),
          names('Lock', (wait) => `${lockName(wait.lock)} (${wait.type})`),
          names('Waiter', (wait) => taskText(wait.thread)), ...reports.holders ? [holder] : []
        ],
        waits, (wait) => stackText(wait.stack)));
}

function unseenSections() {
  const spins = main.untraced_spinning.rows;
  return [
    main.blocked.length > 0 &&
      section('blocked', 'Blocked before tracing, start unknown', null,
        table(
          [
            names('Thread', (task) => taskText(task.thread)),
            names('Asleep in', (task) => task.function + (task.lock ? ` for ${lockName(task.lock)}` : '')),
            numbers('At least', (task) => task.at_least_ns, time),
            names('Now', (task) => task.ended ? 'woken' : 'still blocked'),
          ],
          main.blocked, (task) => stackText(task.stack))),
    spins.length > 0 &&
      section('spinning', 'Untraced spinning', null,
        make('p.faint', {}, 'Estimated from samples, and not part of the times above.'),
        table(
          [
            names('Caller', (spin) => frameText(spin.caller)), names('Type', (spin) => spin.type),
            numbers('Estimated time', (spin) => spin.estimated_ns, time), numbers('Samples', (spin) => spin.samples)
          ],
          spins)),
  ];
}

function deadlockSection() {
  const columns = [
    names('Thread', (step) => taskText(step.thread)),
    names('Waits for', (step) => `${lockName(step.lock)} (${step.type})`),
    names('Held by', (step) => taskText(step.holder)),
    names('In', (step) => step.stack.length ? frameText(step.stack[0]) : ''),
  ];
  return main.deadlocks?.length > 0 &&
    section('deadlocks', 'Deadlocks', null,
      main.deadlocks.map((cycle) => table(columns, cycle, (step) => stackText(step.stack))));
}

function unclassifiedSection() {
  const rows = main.unclassified_sleeps?.rows ?? [];
  const path = (row) => row.stack.slice(0, 3).map(frameText).join(' < ') || '[unknown stack]';
  return rows.length > 0 &&
    section('unclassified', 'Unclassified futex sleeps', null,
      make('p.faint', {}, 'These may be locks or idling, and are not part of the times above.'),
      table([names('In', path), numbers('Time', (row) => row.total_ns, time), numbers('Sleeps', (row) => row.sleeps)],
        rows, (row) => stackText(row.stack)));
}

function debugSection() {
  return section('debug', 'How far to trust this', null,
    make('div.counters', {},
      Object.entries({...main.debug, ...main.cost}).filter(([, value]) => value !== null).map(([name,
        value]) => make(value ? 'div' : 'div.faint', {}, make('code', {}, name), make('span', {}, count(value))))));
}

function diffSection({rows, before}) {
  const change = (name) => numbers('Change', (row) => row.change_percent[name] ?? Infinity,
    (value, row) => make(value > 0 ? 'span.worse' :
        value < 0                  ? 'span.better' :
                                     'span',
      {},
      row.status === 'both' && isFinite(value) ? `${value > 0 ? '+' : ''}${count(Math.round(value))}%` : row.status));
  const side = (heading, which, name, show) =>
    numbers(heading, (row) => row[which][name], (value, row) => row[which].contended ? show(value) : '–');
  const keys =
    Object.keys(rows[0] ?? {}).filter((key) => !['status', 'before', 'after', 'change_percent'].includes(key));
  return section('diff', 'Before and after, per second', null,
    make('p.faint', {}, `Before: ${runText(before)}. The other sections are about after.`),
    before.notes.map((note) => make('p.note', {}, `Before: ${note}`)),
    table(
      [
        ...keys.reverse().map((key) => names(key[0].toUpperCase() + key.slice(1), (row) => row[key])),
        side('Wait before', 'before', 'wait_ns_per_second', time),
        ...[['Wait after', 'wait_ns_per_second', time], ['Waits', 'contended_per_second', count],
          ['p99', 'p99_ns', time], ['Longest', 'wait_max_ns', time]]
          .flatMap(([heading, name, show]) => [side(heading, 'after', name, show), change(name)]),
      ],
      rows));
}

function runText({runs, duration_ns: duration}) {
  const distinct = (name) => [...new Set(runs.map((run) => run[name]).filter(Boolean))];
  const few = (name, plural) =>
    distinct(name).length > 3 ? `${distinct(name).length} ${plural}` : distinct(name).join(', ');
  return [
    runs.length > 1 && `${runs.length} runs`, few('host', 'hosts'), few('kernel', 'kernels'),
    distinct('start').sort()[0]?.replace(/T(.{8})\.\d+/, ' $1 '), time(duration)
  ].filter(Boolean)
    .join(' · ');
}

function summary() {
  const tile = (label, value, more) =>
    make('div.tile', {}, make('span.faint', {}, label), make('b', {}, value.replaceAll(/\.(?=\D)/g, '.\u200b')), more);
  const first = (report, label, name) => report?.rows.length > 0 &&
    tile(label, name(report.rows[0]), `${report.rows[0].share_percent.toFixed(1)}% of the waiting`);
  const {contended, wait_total_ns: total} = main.totals;
  const more = reports.diff?.total.change_percent.wait_ns_per_second;
  return make('div.tiles', {id: 'summary'},
    reports.diff &&
      tile('Waiting per second', more === null ? 'new' : `${more > 0 ? '+' : ''}${more.toFixed(1)}%`,
        `from ${time(reports.diff.total.before.wait_ns_per_second)} to ${
          time(reports.diff.total.after.wait_ns_per_second)}`),
    tile('Time waited', time(total),
      `${count(contended)} waits; ${count(total / (main.duration_ns || Infinity))} waiting on average`),
    first(reports.classes, 'Worst lock', (row) => lockName(row.class)),
    first(main, 'Worst caller', (row) => row.caller.function ?? row.caller.address),
    first(reports.holders, 'Worst holder', (row) => taskText(row.holder)),
    tile('Lost or incomplete', `${main.debug.bad_percent.toFixed(2)}%`,
      `${count(main.debug.bad)} of ${count(main.debug.total)} waits`));
}

document.title = `Lock contention: ${runText(main)}`;
document.body.append(make('main', {}, make('h1', {}, 'Lock contention'), make('p.faint', {}, runText(main)),
  main.runs.length === 1 && make('code.faint', {}, main.runs[0].options), summary(),
  main.notes.map((note) => make('p.note', {}, note)), deadlockSection(), reports.diff && diffSection(reports.diff),
  flameSection(), waitsSection(), holdersSection(), slowestSection(), unseenSections(), unclassifiedSection(),
  debugSection()));
