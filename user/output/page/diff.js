// SPDX-License-Identifier: BSD-2-Clause
// The comparison of two profiles.

const DIFF_FIGURES = [
  ['Wait', 'wait_ns_per_second', time],
  ['Waits', 'contended_per_second', count],
  ['p99', 'p99_ns', time],
  ['Longest', 'wait_max_ns', time],
];

const waitChange = (row) => row.after.wait_ns_per_second - row.before.wait_ns_per_second;

const DIFF_CHOICES = {
  All: () => true,
  Worse: (row) => row.status === 'both' && waitChange(row) > 0,
  Better: (row) => row.status === 'both' && waitChange(row) < 0,
  'Beyond noise': (row) => row.within_noise === false,
  New: (row) => row.status === 'new',
  Gone: (row) => row.status === 'gone',
};

// Only a row that is gone has fallen by 100%.
const changeText = (value) => `${value > 0 ? '+' : ''}${count(Math.max(Math.trunc(value), -99))}%`;

function changeCell(value, row, isNoise) {
  const direction = value > 0 ? 'worse' : 'better';
  return make(`span.${isNoise || !value ? 'faint' : direction}`, {},
    row.status === 'both' && isFinite(value) ? changeText(value) : row.status, isNoise && ' ~');
}

const diffKeys = (row) =>
  Object.keys(row)
    .filter((key) => !['status', 'before', 'after', 'change_percent', 'within_noise'].includes(key))
    .sort((a, b) => (b === 'caller') - (a === 'caller') || (a === 'type') - (b === 'type'));

const sideText = (row, which, name, show) =>
  row[which].wait_total_ns && row[which][name] !== null ? show(row[which][name]) : '–';

function diffColumns(rows) {
  const change = ([heading, name]) => numbers(`${heading} change`,
    (row) => row.before[name] === null || row.after[name] === null ? null : row.change_percent[name] ?? Infinity,
    (value, row) => changeCell(value, row, name === 'wait_ns_per_second' && row.within_noise));
  const side = (which) => numbers(`Wait ${which}`, (row) => row[which].wait_ns_per_second,
    (_, row) => sideText(row, which, 'wait_ns_per_second', time));
  const title = (key) => key === 'class' || key === 'main_lock' ? 'Lock' : key[0].toUpperCase() + key.slice(1);
  return [
    ...diffKeys(rows[0] ?? {}).map((key) => names(title(key), (row) => String(row[key] ?? ''))),
    side('before'),
    side('after'),
    ...DIFF_FIGURES.map(change),
  ];
}

function diffDetails(row) {
  return make('dl', {},
    DIFF_FIGURES.map(
      ([heading, name, show]) => [make('dt', {}, heading),
        make('dd', {}, `from ${sideText(row, 'before', name, show)} to ${sideText(row, 'after', name, show)}`),
  ]));
}

// Rows come largest change first. Those that were there before and have clearly got worse move to the top.
function worseFirst(rows) {
  const all = sum(rows, (row) => Math.abs(waitChange(row)));
  const isWorse = (row) => row.status === 'both' && !row.within_noise && waitChange(row) > 0.001 * all;
  return [...rows].sort((a, b) => isWorse(b) - isWorse(a));
}

function diffHeadline({total, rows}) {
  const [before, after] = [total.before, total.after].map((side) => time(side.wait_ns_per_second));
  const sign = Math.sign(waitChange(total));
  const largest = rows.find((row) => Math.sign(waitChange(row)) === sign);
  if (!sign) return `Waiting for locks has not changed: ${after} a second.`;
  if (total.within_noise) return `Waiting for locks went from ${before} to ${after} a second, which is within noise.`;
  return `Waiting for locks ${sign > 0 ? 'rose' : 'fell'} from ${before} to ${after} a second` +
    (largest ? `, most of all in ${largest[diffKeys(largest)[0]]}.` : '.');
}

function diffSection({rows, before, total, all_rows: allRows}) {
  const knowsNoise = total.within_noise !== null;
  const content = (isChosen) => () =>
    make('div', {}, make('p.faint', {}, `Before: ${runText(before)}. The other sections are about after.`),
      before.notes.map((note) => make('p.note', {}, `Before: ${note}`)),
      table(diffColumns(rows), worseFirst(rows).filter(isChosen), diffDetails),
      knowsNoise && make('p.faint', {}, '~ is within noise, by the spread between seconds.'),
      allRows > rows.length && make('p.faint', {}, `-E has left ${count(rows.length)} of ${count(allRows)} rows.`));
  return tabbed('diff', 'Before and after, per second',
    Object.entries(DIFF_CHOICES).filter(([label]) => knowsNoise || label !== 'Beyond noise').map(([label,
      isChosen]) => [label, content(isChosen)]));
}
