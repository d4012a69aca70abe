// SPDX-License-Identifier: BSD-2-Clause
// The page's building blocks. Names only ever become text nodes, never markup.

const FIRST_ROWS = 12;

function make(tag, properties, ...children) {
  const [name, ...classes] = tag.split('.');
  const element = Object.assign(document.createElement(name), properties);
  element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

function time(ns) {
  const units = [[3600e9, 'h'], [60e9, 'min'], [1e9, 's'], [1e6, 'ms'], [1e3, 'µs']];
  const [size, unit] = units.find(([least]) => ns >= least) || [];
  return size ? `${(ns / size).toFixed(2)} ${unit}` : `${Math.round(ns)} ns`;
}

const count = (number) => number.toLocaleString('en-US', {maximumFractionDigits: number < 100 ? 2 : 0});
const percent = (part, whole) => `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const inModule = (frame) => frame.module ? ` [${frame.module}]` : '';

const lineText = ({file, line}) => `${file.split('/').at(-1)}:${line}`;

// A method of Java or Python has no offset, and its only place is its line.
const isMethod = (frame) => !!frame.function && !!frame.module && frame.offset === null;

function frameText(frame) {
  if (isMethod(frame)) return frame.function + (frame.source?.length ? ` (${lineText(frame.source[0])})` : '');
  if (frame.offset === null)
    return frame.function || (frame.address && frame.module ? `${frame.module}+${frame.address}` : frame.address);
  return `${frame.function}+0x${frame.offset.toString(16)}${inModule(frame)}`;
}

function stackText(frames) {
  const lines = (frame) =>
    (!isMethod(frame) && frame.source || []).map((at) => `\n    ${at.function} at ${at.file}:${at.line}`);
  return make('pre', {}, frames.map((frame) => frameText(frame) + lines(frame).join('')).join('\n'));
}

function taskText(task) {
  const id = task.tid ?? task.pid ?? null;
  return id === null ? task.comm : `${task.comm} (${id})`;
}

const lockName = (lock) => lock.name ?? lock.address ?? '[unnamed]';
const lockObject = (lock) => lock.path ?? lock.instance ?? '';

// A long name may break between its parts. Unlike a zero-width space, <wbr> is not copied with it.
const breakable = (name) => name.split(/(?<=\.(?=\D)|::|[/@])|(?=\+0x)/).flatMap((part) => [part, make('wbr')]);

function meter(share) {
  return make('span.meter', {}, make('i', {style: `width: ${Math.min(share, 100)}%`}));
}

// Regroups the buckets by power of two: maps the log2 of the lower bound to the count.
function doublings(histogram) {
  const counts = new Map();
  for (const bucket of histogram) {
    const exponent = Math.floor(Math.log2(Math.max(bucket.from_ns, 8)));
    counts.set(exponent, (counts.get(exponent) || 0) + bucket.count);
  }
  return counts;
}

const range = (first, last) => Array.from({length: Math.max(last - first + 1, 0)}, (_, i) => first + i);

// All sparklines share one axis, from 64 ns to 17 s, so that rows can be compared at a glance.
function spark(histogram) {
  const counts = Array(28).fill(0);
  for (const [exponent, number] of doublings(histogram)) counts[Math.min(Math.max(exponent - 6, 0), 27)] += number;
  const most = Math.max(...counts, 1);
  return make('span.spark.bars', {title: 'From 64 ns to 17 s, a bar for each doubling'},
    counts.map((number) => make('i', {style: `height: ${number && 8 + 92 * number / most}%`})));
}

function histogramChart(histogram) {
  const counts = doublings(histogram);
  const most = Math.max(...counts.values());
  return make('div.histogram.bars', {},
    range(Math.min(...counts.keys()), Math.max(...counts.keys()))
      .map((exponent) => [make('span.number', {},
                            `${time(exponent > 3 ? 2 ** exponent : 0)} – ${time(2 ** (exponent + 1))}`),
             make('span.number', {}, count(counts.get(exponent) || 0)),
             make('i', {style: `width: ${Math.ceil(100 * (counts.get(exponent) || 0) / most)}%`}),
  ]));
}

// A column has a heading, a value to sort by, and optionally a function that formats the value.
const names = (heading, value) => ({heading, value, show: (name) => breakable(name ?? ''), style: 'name'});
const numbers = (heading, value, show = count) =>
  ({heading, value, show: (number, row) => number === null ? '–' : show(number, row), style: 'number'});

function tableRow(columns, row, details) {
  const cell = ({heading, value, show, style}) => {
    const element = make(`td.${style}`, {}, show ? show(value(row), row) : value(row));
    element.dataset.heading = heading;
    return element;
  };
  const line = make('tr', {tabIndex: -1}, columns.map(cell));
  if (!details) return line;
  let opened = null;
  const toggle = () => {
    if (opened) opened.remove();
    opened = opened ? null : make('tr.details', {}, make('td', {colSpan: columns.length}, details(row)));
    if (opened) line.after(opened);
    line.setAttribute('aria-expanded', !!opened);
  };
  line.setAttribute('aria-expanded', false);
  line.addEventListener('keydown', (event) => {
    if (event.key !== 'Enter' && event.key !== ' ') return;
    event.preventDefault();
    toggle();
  });
  // A click that ends a selection is for copying.
  line.addEventListener('click', () => !String(getSelection()) && toggle());
  return Object.assign(line, {className: 'opens', tabIndex: 0});
}

// Its method reveal() opens the first row that passes a test, and moves the focus there.
function table(columns, rows, details) {
  if (!rows.length) return make('p.faint', {}, 'No waits.');
  const sorted = [...rows];
  const body = make('tbody');
  const lines = () => [...body.querySelectorAll(':scope > tr:not(.details)')];
  const linesOf = (some) => some.map((row) => tableRow(columns, row, details));
  const more = make('button', {onclick: () => showAll()[FIRST_ROWS].focus(), hidden: rows.length <= FIRST_ROWS},
    `Show all ${count(rows.length)} rows`);
  const draw = () => body.replaceChildren(...linesOf(sorted.slice(0, more.hidden ? undefined : FIRST_ROWS)));
  const headings = columns.map((column, i) => make(`th.${column.style === 'number' ? 'number' : 'text'}`, {},
                                 make('button', {onclick: () => sortBy(column, headings[i])}, column.heading)));

  function sortBy({value, style}, heading) {
    const was = heading.getAttribute('aria-sort');
    const falls = was ? was === 'ascending' : style !== 'name';
    headings.forEach((each) => each.removeAttribute('aria-sort'));
    heading.setAttribute('aria-sort', falls ? 'descending' : 'ascending');
    // Rows without a figure come last in either order.
    const lacks = (row) => value(row) === null || value(row) === Infinity;
    sorted.sort((a, b) => lacks(a) - lacks(b) || (falls ? -1 : 1) * ((value(a) > value(b)) - (value(a) < value(b))));
    draw();
  }

  function showAll() {
    if (!more.hidden) body.append(...linesOf(sorted.slice(FIRST_ROWS)));
    more.hidden = true;
    return lines();
  }

  function reveal(isWanted) {
    const index = sorted.findIndex(isWanted);
    const line = (index < FIRST_ROWS ? lines() : showAll())[index];
    if (line?.getAttribute('aria-expanded') === 'false')
      line.dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter'}));
    line?.focus();
  }

  draw();
  return make('div.table', {reveal},
    make('div.scroll', {}, make('table', {}, make('thead', {}, make('tr', {}, headings)), body)), make('p', {}, more));
}

function section(id, title, controls, ...content) {
  return make('section', {id}, make('header', {}, make('h2', {}, title), controls), content);
}

// Shows one of `choices`, each a label and a function that makes its content. That keeps its state while hidden.
// `shared` stands above them all.
function tabbed(id, title, choices, shared) {
  const content = make('div');
  const built = [];
  const buttons = choices.map(([label, build], i) => make('button', {
    onclick: () => {
      buttons.forEach((button, j) => button.setAttribute('aria-pressed', i === j));
      content.replaceChildren(built[i] ??= build());
    }
  },
                                label));
  buttons[0]?.click();
  return choices.length ? section(id, title, choices.length > 1 && buttons, shared, content) : null;
}
