// SPDX-License-Identifier: BSD-2-Clause
// The top of the page: the verdict, the figures that sum it up, and the findings.

const BUDGET_PARTS = {
  kernel_locks_ns: 'kernel locks',
  user_locks_ns: 'user locks',
  other_waits_ns: 'other waits',
  running_ns: 'running',
  runnable_ns: 'runnable',
  io_ns: 'I/O',
  unclassified_ns: 'unclassified',
};

const LEVEL_TEXTS = {
  major: 'a bottleneck',
  minor: 'a minor cost',
  none: 'not the problem',
};

function budgetBar(budget) {
  const busy = budget.total_ns - budget.idle_ns;
  const parts = Object.entries(BUDGET_PARTS).filter(([name]) => budget[name] > 0.005 * busy);
  return [
    make('div.budget', {}, parts.map(([name]) => make(`i.${name}`, {style: `flex: ${budget[name] / busy}`}))),
    make('p.legend', {},
      parts.map(([name, title]) => make('span', {}, make(`i.${name}`), `${title} ${percent(budget[name], busy)}`)),
      make('span.faint', {}, `of the ${time(busy)} in which ${count(budget.threads)} threads were not idle`)),
  ];
}

function placeText({source, ...frame}) {
  return source?.length ? `${source[0].function} (${lineText(source[0])})` : frame.function ?? frameText(frame);
}

const isKnownSite = (site) => site.threads && site['user-caller'].module && site.kind !== 'go';

function sitesText(label, sites) {
  const verb = (site) => site.threads === 1 ? 'thread waits ' : 'threads wait ';
  const text = (site, i) => `${count(site.threads)} ${i ? '' : verb(site)}in ${placeText(site['user-caller'])}`;
  const known = sites.filter(isKnownSite).slice(0, 3);
  return known.length > 0 && make('p.faint', {}, `${label}: `, known.map(text).join('; '));
}

function idleSection({idle_sites: idle, unseen_sites: unseen}) {
  const sites = [...unseen, ...idle].filter(isKnownSite);
  return sites.length > 0 &&
    section('idle', 'Where threads idle', null, make('p.faint', {}, 'Estimated from samples.'),
      table(
        [
          names('In', (site) => placeText(site['user-caller'])),
          numbers('Threads', (site) => site.threads),
          numbers('Time', (site) => site.total_ns, time),
          names('Waiting for', (site) => site.kind ? `work or a lock (${site.kind})` : 'work, a timer or a peer'),
        ],
        sites));
}

function servicesSection({services}) {
  return services.length > 1 &&
    section('services', 'Services', null,
      services.filter((service) => service.text).slice(0, FIRST_ROWS).map((service) => make('p', {}, service.text)),
      table(
        [
          names('Service', (service) => service.name),
          names('Locks are', (service) => LEVEL_TEXTS[service.level] ?? 'cannot tell'),
          numbers(
            'Share of its time', (service) => service.lock_percent, (share) => [`${share.toFixed(1)}%`, meter(share)]),
        ],
        services));
}

function verdictPart({verdict, idle_sites: idle, unseen_sites: unseen}, diff) {
  return make(`div.verdict.${verdict.level ?? 'unknown'}`, {id: 'verdict'},
    make('p.headline', {}, diff ? diffHeadline(diff) : verdict.text), diff && make('p', {}, `After: ${verdict.text}`),
    verdict.budget && budgetBar(verdict.budget), sitesText('Unseen', unseen), sitesText('Idle', idle),
    verdict.caveats.map((caveat) => make('p.faint', {}, caveat)));
}

function findingsSection({findings}) {
  const finding = ({percent: share, is_stall: isStall, text: {lock, gain, ...lines}, advice, command}, i) =>
    make('details.finding', {open: !i},
      make('summary', {}, !isStall && make('b', {}, `${share.toFixed(0)}% `), breakable(lock)),
      make('dl', {},
        Object
          .entries({
            ...lines, try: advice, gain, more: make('code', {}, command)
          })
          .filter(([, text]) => text)
          .map(([title, text]) => [make('dt', {}, title), make('dd', {}, text)])));
  return findings.length > 0 && section('findings', 'Findings', null, findings.map(finding));
}

// The lock, the caller and the holder are those of one finding, so they belong together.
function tiles(report, diff) {
  const tile = (label, value, more) =>
    make('div.tile', {}, make('span.faint', {}, label), make('b', {}, breakable(value)), more);
  const {contended, wait_total_ns: total} = report.totals;
  const more = diff?.total.change_percent.wait_ns_per_second;
  const spinning = sum(report.untraced_spinning.rows, (row) => row.estimated_ns);
  const blocked = sum(report.blocked, (task) => Math.min(task.at_least_ns, report.duration_ns));
  const worst = report.findings.find((finding) => finding.lock);
  const [holder] = worst?.holders ?? [];
  const [factor, condition] =
    [/(up to|more than) \S+ times/, /, if [^.]+/].map((part) => worst?.text.gain?.match(part));
  return make('div.tiles', {id: 'summary'},
    diff &&
      tile('Waiting per second',
        more === null ? 'new' : `${more > 0 ? '+' : ''}${(more > -100 ? Math.max(more, -99.9) : more).toFixed(1)}%`,
        `from ${time(diff.total.before.wait_ns_per_second)} to ${time(diff.total.after.wait_ns_per_second)}` +
          (diff.total.within_noise ? ', which is within noise' : '')),
    tile('Time waited', time(total),
      `${count(contended)} waits; ${count(total / (report.duration_ns || Infinity))} waiting on average`),
    spinning > 0 && tile('Untraced spinning', `about ${time(spinning)}`, 'from samples, on top of the time waited'),
    blocked > 0 && tile('Blocked before tracing', time(blocked), 'on top of the time waited'),
    worst &&
      tile('Worst lock', lockName(worst.lock),
        `${time(worst.wait_total_ns - worst.sampled_ns)} waited` +
          (worst.sampled_ns ? `, and about ${time(worst.sampled_ns)} of untraced spinning` : '')),
    factor && tile('Its fix could give', factor[0], `the throughput of its waiters${condition?.[0] ?? ''}`),
    worst?.caller.function && tile('Its main caller', worst.caller.function, worst['user-caller']?.function),
    holder &&
      tile('Its main holder', taskText(holder.thread),
        `${holder.percent.toFixed(0)}% of the waiting behind known holders`),
    tile('Lost or incomplete', `${report.debug.bad_percent.toFixed(2)}%`,
      `${count(report.debug.bad)} of ${count(report.debug.total)} waits`));
}
