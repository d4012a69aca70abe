// SPDX-License-Identifier: BSD-2-Clause
// Builds the page from the JSON reports that html.c has embedded in it.

const reports = Object.fromEntries([...document.querySelectorAll('script[data-name]')].map(
  (script) => [script.dataset.name, JSON.parse(script.textContent)]));
const main = reports.callers;

function leftOut(report) {
  const {rows, contended, wait_total_ns: total} = report.totals;
  return rows > report.rows.length &&
    make('p.faint', {},
      `These are the first ${count(report.rows.length)} of ` +
        `${count(rows)} rows, which in all have ${count(contended)} waits and ${time(total)}.`);
}

const DETAILS_SHOWN = 5;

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
      names('Which', (row) => lockObject(row.lock) || (row.lock.address ?? '')),
      names('Type', (row) => row.lock.type ?? '')
    ]
  ],
  threads: ['Thread', [names('Thread', (row) => taskText(row.thread))]],
  processes: ['Process', [names('Process', (row) => taskText(row.process))]],
  cgroups: ['Cgroup', [names('Cgroup', (row) => row.cgroup)]],
  services: ['Service', [names('Service', (row) => row.service)]],
  hosts: ['Host', [names('Host', (row) => row.host)]],
};

const VIEW_KEYS = {
  callers: ['type', 'caller'],
  classes: ['class'],
  locks: ['lock'],
  threads: ['thread'],
  processes: ['process'],
  cgroups: ['cgroup'],
  services: ['service'],
  hosts: ['host'],
  holders: ['holder'],
};

const identity = (view, row) => JSON.stringify(VIEW_KEYS[view].map((key) => row[key]));

// The rows of a finer report that are part of `row`, each shown after its share of that.
function breakdown(title, report, view, row, show) {
  const parts = report?.rows.filter((each) => identity(view, each) === identity(view, row));
  const shown = parts?.slice(0, DETAILS_SHOWN) ?? [];
  const rest = row.wait_total_ns - sum(shown, (part) => part.wait_total_ns);
  return report &&
    make(`div.${title.toLowerCase()}`, {}, make('h3', {}, title),
      shown.map(
        (part) => make('div', {}, make('b', {}, `${percent(part.wait_total_ns, row.wait_total_ns)} `), show(part))),
      rest > 0.01 * row.wait_total_ns &&
        make('p.faint', {},
          shown.length ? `Smaller ones make up ${percent(rest, row.wait_total_ns)}.` : 'None was recorded.'));
}

const holderText = (row) => taskText(row.holder) + (row.reasons.length ? `: mostly ${reasonText(row.reasons[0])}` : '');

// A sample has no lock. As in the findings, it belongs to the largest row of its function and family of types.
function untracedSpinning(view, row) {
  const family = (type) => type?.split(':')[0];
  const parts = view === 'callers' ? main.rows : reports[`${view}_stacks`]?.rows ?? [];
  const ownerOf = (spin) => parts.find((part) => (part.caller ?? part.stack[0])?.function === spin.caller.function &&
      family(part.type ?? (part.class ?? part.lock)?.type) === family(spin.type));
  const isOwn = (spin) =>
    spin.caller.function && ownerOf(spin) && identity(view, ownerOf(spin)) === identity(view, row);

  return sum(main.untraced_spinning.rows.filter(isOwn), (spin) => spin.estimated_ns);
}

function rowDetails(view, row) {
  const parts = row.contended === null ?
    [] :
    [`shortest ${time(row.wait_min_ns)}`, `average ${time(row.avg_wait_ns)}`, `p90 ${time(row.p90_ns)}`];
  const sampled = untracedSpinning(view, row);

  if (row.spin_ns) parts.push(`spinning ${time(row.spin_ns)}`);
  parts.push(`asleep ${time(row.sleep_ns)}`, `${count(row.failed)} failed`);
  if (row.estimated_ns) parts.push(`${percent(row.estimated_ns, row.wait_total_ns)} estimated from a sample`);
  if (sampled) parts.push(`and about ${time(sampled)} of untraced spinning`);
  return [
    make('p', {}, parts.join(' · ')), breakdown('Holders', reports[`${view}_holders`], view, row, holderText),
    breakdown('Stacks', reports[`${view}_stacks`], view, row, (part) => stackText(part.stack)),
    row.histogram.length > 0 && histogramChart(row.histogram)
  ];
}

function waitsSection() {
  const content = (view, keys) => () => make('div', {},
    table([...keys, ...FIGURES], reports[view].rows, (row) => rowDetails(view, row)), leftOut(reports[view]));
  return tabbed('waits', 'Waits', Object.entries(VIEWS).filter(([view]) => reports[view]).map(([view,
    [label, keys]]) => [label, content(view, keys)]));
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
      make('p.faint', {},
        'Each is charged for the waiting that built up while it held a lock. ' +
          'A wait counts once for each holder that it was behind, so there are more waits here than in the other tables.'),
      table(
        [
          names('Holder', (row) => taskText(row.holder)), ...FIGURES.slice(0, 3),
          numbers('Max hold', (row) => row.hold_max_ns, (ns) => ns ? time(ns) : ''),
          names('Evidence', (row) => [evidence(row), estimate(row)].filter(Boolean).join('; ')),
          names('Mostly', (row) => row.reasons.length ? share(row, row.reasons[0]) : '')
        ],
        reports.holders.rows,
        (row) => [breakdown('Locks', reports.holders_classes, 'holders', row, (part) => lockName(part.class)),
          make('h3', {}, 'Meanwhile'),
          row.reasons.map((reason) => [make('div', {}, share(row, reason)), stackText(reason.stack)]),
          breakdown('Stacks', reports.holders_stacks, 'holders', row, (part) => stackText(part['holder-stack'])),
  ]),
      leftOut(reports.holders));
}

function slowestSection(waits) {
  const holder = names('Held by', (wait) => taskText(wait.holder) + (wait.evidence ? `, ${wait.evidence}` : ''));
  return waits.length > 0 &&
    section('slowest', 'Slowest waits', null,
      table(
        [
          names('Began', (wait) => wait.start),
          numbers('Wait', (wait) => wait.wait_ns, (ns, wait) => time(ns) + (wait.unfinished ? ' (unfinished)' : '')),
          names('Lock', (wait) => `${lockName(wait.lock)} (${wait.type})`),
          names('Which', (wait) => lockObject(wait.lock)), names('Waiter', (wait) => taskText(wait.thread)),
          ...reports.holders ? [holder, names('Why', (wait) => reasonText(wait.reason))] : []
        ],
        waits,
        (wait) => [stackText(wait.stack),
          wait.reason?.stack.length > 0 && [make('h3', {}, 'The holder slept in'), stackText(wait.reason.stack)]]));
}

function unseenSections() {
  const spins = main.untraced_spinning.rows;
  return [
    main.blocked.length > 0 &&
      section('blocked', 'Blocked before tracing, start unknown', null,
        table(
          [
            names('Thread', (task) => taskText(task.thread)),
            names('Asleep in',
              (task) => task.function + (task.lock ? ` for ${lockName(task.lock)} ${lockObject(task.lock)}` : '')),
            names('Held by', (task) => task.holder ? taskText(task.holder) : ''),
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

function unclassifiedSection(id, title, text, sleeps) {
  const rows = sleeps?.rows ?? [];
  const path = (row) => row.stack.slice(0, 3).map(frameText).join(' < ') || '[unknown stack]';
  return rows.length > 0 &&
    section(id, title, null, make('p.faint', {}, `${text}, and are not part of the times above.`),
      table([names('In', path), numbers('Time', (row) => row.total_ns, time), numbers('Sleeps', (row) => row.sleeps)],
        rows, (row) => stackText(row.stack)));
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

// A page that is made from a file may filter what was traced.
function commands() {
  const traced = main.runs.length === 1 && main.runs[0].options;
  const line = (label, command) => make('p.faint', {}, label, make('code', {}, command));
  return make('div', {id: 'commands'}, traced && line('Traced with ', traced),
    reports.command !== traced && line('Shown with ', reports.command));
}

const slowest = (reports.holders ?? main).slowest ?? [];

document.title = `Lock contention: ${runText(main)}`;
document.body.append(make('main', {}, make('h1', {}, 'Lock contention'), make('p.faint', {}, runText(main)), commands(),
  verdictPart(main, reports.diff), servicesSection(main), tiles(main, reports.diff),
  main.notes.map((note) => make('p.note', {}, note)), reports.diff && diffSection(reports.diff), findingsSection(main),
  deadlockSection(), timelineSection(reports.timeline, slowest.length), flameSection(reports), waitsSection(),
  holdersSection(), slowestSection(slowest), unseenSections(), idleSection(main),
  unclassifiedSection(
    'unclassified', 'Unclassified futex sleeps', 'These may be locks or idling', main.unclassified_sleeps),
  unclassifiedSection('uninterruptible', 'Unclassified sleeps in the kernel', 'These are neither I/O nor a known wait',
    main.unclassified_kernel_sleeps),
  termsSection(), debugSection(main)));
