// The ways to colour the map. Each has a legend, and tells its steps apart by lightness or shape too.
import { h } from '../core/dom.js';
import { total } from '../core/fleet.js';
import { number, percent, plural } from '../core/format.js';

/** @typedef {import('../core/fleet.js').Machine} Machine */
/**
 * @typedef {object} Colouring
 * @property {(node: Machine) => string} paint gives a tile's class
 * @property {string[][]} legend has pairs of class and meaning
 * @property {(nodes: Machine[]) => string} [sum] sums up a group
 * @property {(node: Machine) => string[]} [notes] say more of one node
 * @property {(node: Machine) => number | undefined} [count] is written on the tile
 */

/**
 * @param {'cpu' | 'memory' | 'gpu'} resource
 * @returns {Colouring}
 */
export function byUse(resource) {
  const steps = ['1–20%', '21–40%', '41–60%', '61–80%', '81–100%'].map((text, i) => [`level-${i + 1}`, text]);
  return {
    paint: ({ [resource]: { used, capacity } }) => (capacity ? `level-${Math.min(Math.ceil((5 * used) / capacity), 5)}` : 'absent'),
    legend: [['absent', `no ${resource === 'memory' ? resource : resource.toUpperCase()}`], ['level-0', 'idle'], ...steps],
    sum(nodes) {
      const usage = total(nodes, resource);
      return usage.capacity ? percent(usage) : '';
    },
  };
}

/** @type {Colouring} */
export const byState = {
  paint: ({ state, warned, hasCordonedDevices, avoided }) => (state === 'up' ? (warned || hasCordonedDevices || avoided ? 'chosen' : 'level-3') : 'level-0'),
  legend: [['level-3', 'up'], ['chosen', 'up, with warnings or cordoned devices, or avoided']],
  notes: ({ avoided }) => (avoided ? ['All jobs avoid it, or one of its devices'] : []),
  sum: (nodes) => `${number(nodes.filter(({ state }) => state !== 'down').length)} up`,
};

/**
 * @param {string} job
 * @param {Map<string, number>} counts its instances, by node
 * @returns {Colouring}
 */
export function byJob(job, counts) {
  const count = (/** @type {Machine} */ node) => counts.get(node.id) ?? 0;
  return {
    paint: (node) => `level-${[0, 3, 4, 4][count(node)] ?? 5}`,
    legend: [['level-0', 'none'], ['level-3', '1 instance'], ['level-4', '2 or 3'], ['level-5', 'more']],
    sum: (nodes) => plural(nodes.reduce((sum, node) => sum + count(node), 0), 'instance'),
    notes: (node) => [`${plural(count(node), 'instance')} of ${job}`],
    count,
  };
}

/**
 * @param {Api.NodeVerdict[]} list
 * @param {Api.Affected[]} placements
 * @returns {Colouring}
 */
export function byVerdict(list, placements) {
  const verdicts = new Map(list.map((verdict) => [verdict.node, verdict]));
  const chosen = new Map();
  for (const { node } of placements) chosen.set(node, (chosen.get(node) ?? 0) + 1);
  const ranked = list.some(({ affinityRank }) => affinityRank > 1);
  return {
    paint({ id }) {
      const rank = verdicts.get(id)?.affinityRank;
      return chosen.has(id) ? 'chosen' : rank ? `level-${rank === 1 ? 3 : 1}` : 'level-0';
    },
    legend: [['chosen', 'chosen'], ['level-3', 'feasible'], ...(ranked ? [['level-1', 'feasible, less preferred']] : []), ['level-0', 'ruled out']],
    sum: (nodes) => `${number(nodes.filter(({ id }) => verdicts.get(id)?.feasible).length)} fit`,
    notes: ({ id }) => (chosen.has(id) ? [`Chosen for ${plural(chosen.get(id), 'instance')}`] : (verdicts.get(id)?.failures ?? [])),
    count: ({ id }) => chosen.get(id),
  };
}

/**
 * @param {Colouring} colouring
 * @param {Machine[]} nodes
 * @param {boolean} selecting
 */
export const legend = (colouring, nodes, selecting) =>
  [...colouring.legend, ['level-0 cordoned', 'cordoned or draining'], ['faulty', 'cannot start work'], ['down', 'down'], ...(selecting ? [['level-0 lit', 'matches'], ['dim', 'does not match']] : [])]
    .filter(([paint]) => paint !== 'absent' || nodes.some((node) => colouring.paint(node) === paint))
    .map(([paint, meaning]) => h('li', {}, h('span', { class: `tile ${paint}` }), meaning));
