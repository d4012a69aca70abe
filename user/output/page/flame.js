// SPDX-License-Identifier: BSD-2-Clause
// A flame graph with its root on top and the locks as its leaves.

const FLAME_ROW = 20;
const NARROWEST = 0.001;

const withoutSuffix = (name) => name.replace(/(\.(isra|constprop|part|cold|llvm)(\.\d+)?)+/, '');

// Takes a name as it is pasted from a table, a finding or a terminal: with spaces around it, an offset, a module, a
// line or a task's id. Before an offset stands either a function, or the file of an address that has no name.
function searchFor(typed) {
  const text = withoutSuffix(typed.replaceAll('\u200b', '').trim())
                 .toLowerCase()
                 .replace(/ \((?:[tp]id )?\d+(?: of pid \d+)?\).*$|\(\)$/, '');
  const [, line] = text.match(/([^\s(/]+\.\w+:\d+)\)?$/) ?? [];
  const [, base, offset, module] = text.match(/^(.*)\+(0x[\da-f]+)(.*)$/) ?? [];

  return ({name, source = []}) => {
    const own = name.toLowerCase();

    if (line) return source.some((at) => lineText(at).toLowerCase() === line);
    if (offset)
      return own === `${offset} [${base}]` || (own.replace(/ \[.*\]$/, '').includes(base) && own.endsWith(module));
    return text &&
      [own, ...source.flatMap((at) => [at.function, lineText(at)])].some((each) => each.toLowerCase().includes(text));
  };
}

// From the root to the lock. A holder's stacks stand under its name.
function flamePath(row, key) {
  const frames = row[key].map((frame) => ({
    name: withoutSuffix(frame.function || frame.address) + inModule(frame),
    source: frame.source ?? [],
    kind: isMethod(frame) ? 'method' : 'frame',
  }));
  const holder = row['holder-comm'];
  return [
    holder && {name: holder, kind: 'task'},
    frames.length || holder === '[handover]' ? frames.reverse() : {name: '[unknown stack]'},
    {name: `${row.class?.name ?? ''} (${row.type})`.trim(), kind: 'lock'},
  ].flat()
    .filter(Boolean);
}

// The root has each row's path, in which a step has its node.
function flameTree(report, key) {
  const node = ({name, kind}, parent) => ({name, kind, parent, time: 0, children: new Map()});
  const root = node({name: 'all waiting'});
  root.paths = report.rows.map((row) => ({time: row.wait_total_ns, steps: flamePath(row, key)}));
  for (const path of root.paths) {
    let at = root;
    root.time += path.time;
    for (const step of path.steps) {
      if (!at.children.has(step.name)) at.children.set(step.name, node(step, at));
      step.node = at = at.children.get(step.name);
      at.time += path.time;
    }
  }
  return root;
}

function flameSearch(root, typed) {
  const matches = searchFor(typed);
  const paths = root.paths.filter((path) => path.steps.some(matches));
  return {
    nodes: new Set(paths.flatMap((path) => path.steps.filter(matches).map((step) => step.node))),
    time: sum(paths, (path) => path.time),
  };
}

function flameColour(node) {
  const shade = [...node.name].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 997, 0);
  if (node.kind === 'lock') return 'hsl(214 75% 78%)';
  if (node.kind === 'task') return 'hsl(220 12% 80%)';
  return node.kind === 'method' ? `hsl(${95 + shade % 40} 55% ${70 + shade % 11}%)` :
                                  `hsl(${18 + shade % 30} 88% ${70 + shade % 11}%)`;
}

// `search` is the input that all graphs share, and `elsewhere()` says which other graph has a match.
function flameGraph(report, root, search, elsewhere) {
  const graph = make('div.flame');
  const status = make('p.status.faint', {ariaLive: 'polite'});
  const share = (ns) => `${time(ns)}, ${ns < 0.0005 * root.time ? 'under 0.1%' : percent(ns, root.time)}`;
  const describe = (node) => `${node.name}: ${share(node.time)}`;
  let zoomed = root;
  let found;

  function rest() {
    if (!search.value.trim())
      status.textContent = 'Width is time waited. Click a frame to zoom.';
    else if (found.nodes.size)
      status.textContent = `Found in ${share(found.time)} of the waiting.`;
    else
      status.textContent = `Not found in this graph${elsewhere() ? `, but in that of the ${elsewhere()}` : ''}.`;
  }

  // Returns the box of the frame that is zoomed to.
  function draw(to = zoomed) {
    const boxes = new Map();
    let deepest = 0;
    const box = (node, depth, left, width) => {
      const tell = () => status.textContent = describe(node);
      deepest = Math.max(deepest, depth);
      boxes.set(node,
        make(found.nodes.has(node) ? 'button.found' : 'button', {
          style: `top: ${depth * FLAME_ROW}px; left: ${100 * left}%; width: ${100 * width}%; background: ${
            flameColour(node)}`,
          title: describe(node),
          onclick: () => draw(node).focus(),
          onmouseenter: tell,
          onfocus: tell,
          onmouseleave: rest,
          onblur: rest,
        },
          width > 0.02 && node.name));
    };
    const descend = (node, depth, left) => {
      if (node.time < NARROWEST * zoomed.time) return;
      box(node, depth, left, node.time / zoomed.time);
      for (const child of [...node.children.values()].sort((a, b) => b.time - a.time)) {
        descend(child, depth + 1, left);
        left += child.time / zoomed.time;
      }
    };
    const above = [];
    zoomed = to;
    found = flameSearch(root, search.value);
    for (let node = zoomed.parent; node; node = node.parent) above.unshift(node);
    above.forEach((node, depth) => box(node, depth, 0, 1));
    descend(zoomed, above.length, 0);
    graph.style.height = `${(deepest + 1) * FLAME_ROW}px`;
    graph.replaceChildren(...boxes.values());
    rest();
    return boxes.get(zoomed);
  }

  if (!root.time) return make('p.faint', {}, 'No waits.');
  search.addEventListener('input', () => draw());
  draw();
  return make(
    'div', {}, status, graph, make('p', {}, make('button', {onclick: () => draw(root)}, 'Zoom out')), leftOut(report));
}

function flameSection(reports) {
  const search = make('input', {type: 'search', placeholder: 'Search functions, lines, locks and holders'});
  const graphs = [['Waiters', reports.stacks, 'stack'], ['Holders', reports.holder_stacks, 'holder-stack']]
                   .filter(([, report]) => report)
                   .map(([label, report, key]) => ({label, report, root: flameTree(report, key)}));
  const elsewhere = () => graphs.find(({root}) => flameSearch(root, search.value).nodes.size)?.label.toLowerCase();
  return tabbed('flame', 'Flame graph',
    graphs.map(({label, report, root}) => [label, () => flameGraph(report, root, search, elsewhere)]),
    make('p', {}, search));
}
