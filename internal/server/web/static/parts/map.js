// The fleet as tiles in groups. An update touches only the tiles that change.
import { fill, h } from '../core/dom.js';
import { fleet, valueCounts } from '../core/fleet.js';
import { naturally, number, resourceNames, resources } from '../core/format.js';
import { nodeLink } from '../core/route.js';
import { legend } from './colouring.js';
import { explore } from './map-cursor.js';
import { bar, code, empty, loading, muted, offer } from './widgets.js';

/** @typedef {import('../core/fleet.js').Machine} Machine */
/** @typedef {{group: string, colouring: import('./colouring.js').Colouring, lit?: Set<string>}} View */

const usualGroups = ['rack', 'cluster', 'zone', 'topology.kubernetes.io/zone', 'site'];
const ungrouped = '*';

/** A group is a few times as wide as it is high. */
const columnsFor = (/** @type {number} */ count) => Math.min(count, Math.ceil(Math.sqrt(4 * count)));

/**
 * Fills the menu of what to group by, and gives the choice that holds.
 * @param {HTMLSelectElement} menu
 * @param {string} asked is empty for the usual
 */
export function offerGroups(menu, asked) {
  const names = valueCounts();
  const choices = [...names.keys()].filter((name) => name !== 'NODE_ID').sort(naturally).map((name) => [name, name]);
  const usual = usualGroups.filter((name) => names.has(name));
  // Many groups of a node or two show nothing.
  const telling = usual.find((name) => (names.get(name)?.size ?? 0) <= Math.max(12, fleet.nodes.size / 12));
  return offer(menu, [[ungrouped, 'Nothing'], ...choices], asked || (telling ?? usual.at(-1) ?? ungrouped)).value;
}

export function fleetMap() {
  const key = h('ul', { class: 'legend', 'aria-label': 'Legend' });
  const groups = h('div', { class: 'groups' }, loading());
  /** @type {Map<string, {element: HTMLElement, value: string | undefined, paint: string, drawn?: Machine}>} */
  let tiles = new Map();
  /** @type {{ids: string[], sum: HTMLElement}[]} */
  let sections = [];
  /** @type {View | undefined} */
  let shown;
  const cursor = explore(groups, (node) => shown?.colouring.notes?.(node) ?? []);

  function arrange(/** @type {string} */ group) {
    const count = fleet.nodes.size;
    groups.dataset.size = count <= 32 ? 'named' : count <= 400 ? 'large' : count <= 1500 ? 'medium' : 'small';
    const members = Map.groupBy(fleet.nodes.values(), (node) => node.attributes.get(group));
    const values = [...members.keys()].sort((a, b) => (a === undefined ? 1 : b === undefined ? -1 : naturally(a, b)));
    // Groups of a size, as racks usually are, line up in a grid. Others get room by their size.
    const sizes = [...members.values()].map(({ length }) => length).sort((a, b) => b - a);
    groups.classList.toggle('even', sizes.length > 3 && sizes[0] <= 1.5 * sizes[sizes.length >> 1]);
    groups.style.setProperty('--columns', String(columnsFor(sizes[0] ?? 1)));
    const all = document.createDocumentFragment();
    tiles = new Map();
    sections = values.map((value) => {
      const ids = (members.get(value) ?? []).map(({ id }) => id).sort(naturally);
      const grid = h('div', { class: 'tiles' });
      for (const id of ids) {
        const element = h('a', { href: nodeLink(id), tabindex: -1, 'aria-label': id, 'data-node': id });
        tiles.set(id, { element, value, paint: '' });
        grid.append(element);
      }
      const title = group === ungrouped ? 'All nodes' : value === undefined ? `no ${group}` : value || group;
      const sum = h('span');
      all.append(h('section', { class: 'group', '--columns': columnsFor(ids.length) }, h('header', {}, h('h3', { title }, title), sum), grid));
      return { ids, sum };
    });
    groups.replaceChildren(count ? all : empty('No nodes yet', muted('Add a machine with ', code('berth start --join'), ', or a whole inventory with ', code('berth node add -f FILE'), '.')));
  }

  function draw(/** @type {View} */ view) {
    const { group, colouring, lit } = view;
    const nodes = [...fleet.nodes.values()];
    const moved = (/** @type {Machine} */ node) => !tiles.has(node.id) || tiles.get(node.id)?.value !== node.attributes.get(group);
    const rearrange = group !== shown?.group || nodes.length !== tiles.size || nodes.some(moved);
    shown = view;
    if (rearrange) cursor.across(() => arrange(group));
    const named = groups.dataset.size === 'named';
    const counted = named || groups.dataset.size === 'large';
    for (const node of nodes) {
      const tile = tiles.get(node.id);
      if (!tile) continue;
      const paint = `tile ${colouring.paint(node)} ${node.state}${lit ? (lit.has(node.id) ? ' lit' : ' dim') : ''}`;
      if (paint !== tile.paint) tile.element.className = tile.paint = paint;
      if (counted) fill(tile.element, named ? face(node, colouring.count?.(node)) : colouring.count?.(node) || '');
    }
    for (const { ids, sum } of sections) {
      const size = lit ? `${number(ids.filter((id) => lit.has(id)).length)} of ${number(ids.length)}` : '';
      const text = size || (colouring.sum?.(ids.flatMap((id) => fleet.nodes.get(id) ?? [])) ?? '');
      if (text !== sum.textContent) sum.textContent = text;
    }
    fill(key, nodes.length > 0 && legend(colouring, nodes, Boolean(lit)));
    cursor.refresh();
  }

  return { element: h('div', { class: 'map' }, key, groups, cursor.element), draw };
}

/**
 * What a tile says when the fleet is small enough to leave it room.
 * @param {Machine} node
 * @param {number | undefined} count
 */
const face = (node, count) => [
  h('b', {}, h('span', {}, node.id), count ? `×${count}` : node.state !== 'up' && h('small', {}, node.state)),
  ...resources.filter((name) => node[name].capacity).map((name) =>
    h('span', { class: 'use' }, resourceNames[name], bar(node[name].used / node[name].capacity))),
];
