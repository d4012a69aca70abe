// SPDX-License-Identifier: BSD-2-Clause
// Waiting over time, by class of lock, with the slowest waits under it.

const MOST_BARS = 120;
const MARK_LANES = 4;

// Joins neighbours until there are few enough. A short last interval would tower over the rest.
function timelineBars(intervals, duration) {
  const least = Math.max(duration / MOST_BARS, intervals[0].duration_ns / 3);
  const bars = [];
  let offset = 0;
  for (const interval of intervals) {
    const last = bars.at(-1);
    if (last && (last.duration_ns < least || duration - offset < least)) {
      last.duration_ns += interval.duration_ns;
      last.wait_ns = last.wait_ns.map((ns, i) => ns + interval.wait_ns[i]);
    } else {
      bars.push({...interval, offset});
    }
    offset += interval.duration_ns;
  }
  return bars;
}

const clockText = (date) => date.includes('T') ? date.split('T')[1].slice(0, 12) : date;

// The longest waits come first, and a wait that finds no free lane is not marked.
function timelineMarks(slowest, duration, tell) {
  const lanes = range(1, MARK_LANES).map(() => []);
  for (const wait of slowest) {
    const right = Math.min(100 * wait.end_offset_ns / duration, 100);
    const left = Math.min(Math.max(100 * (wait.end_offset_ns - wait.wait_ns) / duration, 0), right - 0.8);
    const text =
      `${clockText(wait.start)}: ${taskText(wait.thread)} waited ${time(wait.wait_ns)} for ${lockName(wait.lock)}`;
    lanes.find((lane) => lane.every((other) => other.right < left || other.left > right))
      ?.push({left, right, text, wait});
  }
  const mark = ({left, right, text, wait}) =>
    Object.assign(tell('button.mark', text, `left: ${Math.max(left, 0)}%; width: ${right - left}%`), {
      onclick: () => document.querySelector('#slowest .table')
                       ?.reveal((row) => row.start === wait.start && row.wait_ns === wait.wait_ns &&
                           taskText(row.thread) === taskText(wait.thread))
    });
  return lanes.filter((lane) => lane.length).map((lane) => make('div.lane', {}, lane.map(mark)));
}

function timelineSection(timeline, nrSlowest) {
  if (timeline && !timeline.intervals) {
    return section('timeline', 'Timeline', null,
      make('p.faint', {}, 'These filters cannot be applied by second. Trace with -I and --save.'));
  }
  const duration = timeline ? sum(timeline.intervals, (interval) => interval.duration_ns) : 0;
  if (!duration || timeline.intervals.length < 2) return null;
  const labels = [...timeline.classes, 'the rest'];
  const color = (i) => i < timeline.classes.length ? `class${i}` : 'rest';
  const bars = timelineBars(timeline.intervals, duration);
  const waiting = (bar) => sum(bar.wait_ns, (ns) => ns) / (bar.duration_ns || 1);
  const most = Math.max(...bars.map(waiting));
  if (!most) return section('timeline', 'Timeline', null, make('p.faint', {}, 'No waits.'));
  const status = make('p.status', {}, 'Point at a bar or a mark. A mark leads to its wait.');
  const tell = (tag, text, style, ...children) => {
    const show = () => status.textContent = text;
    return make(tag, {style, ariaLabel: text, onmouseenter: show, onfocus: show}, children);
  };
  const barText = (bar) => `${time(bar.offset)} to ${time(bar.offset + bar.duration_ns)}` +
    (bar.start ? `, from ${clockText(bar.start)}: ` : ': ') +
    (bar.wait_ns.map((ns, i) => ns && `${labels[i]} ${time(ns)}`).filter(Boolean).join(', ') || 'no waits');
  const column = (bar) => tell('button.bar', barText(bar), `width: ${100 * bar.duration_ns / duration}%`,
    bar.wait_ns.map(
      (ns, i) => ns > 0 && make(`i.${color(i)}`, {style: `height: ${100 * ns / bar.duration_ns / most}%`})));
  const lanes = timelineMarks(timeline.slowest, duration, tell);
  const nrMarks = sum(lanes, (lane) => lane.children.length);
  const marked =
    nrMarks < nrSlowest ? `${nrMarks} of the ${nrSlowest} slowest waits; the table below has all` : 'slowest waits';
  return section('timeline', 'Timeline',
    make('span.faint', {}, `The highest bar is ${time(1e9 * most)} of waiting a second`),
    make('div.timeline', {}, bars.map(column)), lanes,
    make('p.axis.faint', {}, make('span', {}, bars[0].start ? clockText(bars[0].start) : '0 s'),
      make('span', {}, `+${time(duration)}`)),
    make('p.legend', {},
      labels.map((label, i) => bars.some((bar) => bar.wait_ns[i]) && make('span', {}, make(`i.${color(i)}`), label)),
      timeline.slowest.length ? make('span', {}, make('i.mark'), marked) :
                                make('span.faint', {}, 'With --slowest, the longest waits are marked.')),
    status);
}
