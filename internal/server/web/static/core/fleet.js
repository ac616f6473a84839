// The one copy of the fleet that all pages draw from.
import { follow } from './live.js';

/** @typedef {{capacity: number, used: number}} Usage */
/**
 * @typedef {object} Machine
 * @property {string} id
 * @property {'up' | 'cordoned' | 'draining' | 'faulty' | 'down'} state
 * @property {boolean} warned
 * @property {boolean} hasCordonedDevices
 * @property {number} instances
 * @property {Usage} cpu
 * @property {Usage} memory
 * @property {Usage} gpu
 * @property {Map<string, string>} attributes
 */

export const fleet = {
  loaded: false,
  /** @type {Map<string, Machine>} */
  nodes: new Map(),
  /** @type {Map<string, string>} */
  types: new Map(),
  jobs: 0,
  waiting: 0,
  active: 0,
};

const changes = new EventTarget();

/** @type {Map<string, Map<string, number>> | undefined} */
let tally;

/**
 * Calls back once the fleet is known, and after each change to the cluster: at most once a second.
 * @param {AbortSignal} signal
 * @param {() => unknown} callback
 */
export function onChange(signal, callback) {
  changes.addEventListener('change', callback, { signal });
  if (fleet.loaded) callback();
}

/**
 * @param {AbortSignal} signal
 * @param {(connected: boolean) => void} report
 */
export function watchFleet(signal, report) {
  fleet.loaded = false;
  const take = (/** @type {Api.FleetUpdate} */ update) => {
    apply(update);
    report(true);
    changes.dispatchEvent(new Event('change'));
  };
  return follow('WatchFleet', () => ({}), signal, take, () => report(false));
}

/** @param {Api.FleetUpdate} update */
function apply({ full, nodes: table, removedNodes, jobs, waiting, active }) {
  Object.assign(fleet, { loaded: true, jobs, waiting, active });
  if (full) fleet.nodes.clear();
  if (full || table.ids.length || removedNodes.length) tally = undefined;
  for (const id of removedNodes) fleet.nodes.delete(id);
  const rows = table.ids.map((id, row) => {
    const flags = table.flags[row];
    const usage = (/** @type {Api.Usage} */ column) => ({ capacity: column.capacity[row], used: column.used[row] });
    /** @type {Machine} */
    const node = {
      id,
      state: flags & 1 ? 'down' : flags & 32 ? 'faulty' : flags & 4 ? 'draining' : flags & 2 ? 'cordoned' : 'up',
      warned: Boolean(flags & 16),
      hasCordonedDevices: Boolean(flags & 64),
      instances: table.instances[row],
      cpu: usage(table.cpu),
      memory: usage(table.memory),
      gpu: usage(table.gpu),
      attributes: new Map([['NODE_ID', id]]),
    };
    fleet.nodes.set(id, node);
    return node;
  });
  for (const { name, type, values, rows: holders, cells } of table.attributes) {
    fleet.types.set(name, type);
    holders.forEach((row, i) => rows[row].attributes.set(name, values[cells[i]]));
  }
}

/** Counts nodes by attribute name, and then by value. */
export function valueCounts() {
  if (tally) return tally;
  const names = new Map();
  for (const node of fleet.nodes.values()) {
    node.attributes.forEach((value, name) => {
      const values = names.get(name) ?? names.set(name, new Map()).get(name);
      values.set(value, (values.get(value) ?? 0) + 1);
    });
  }
  tally = names;
  return /** @type {NonNullable<typeof tally>} */ (names);
}

/**
 * @param {Iterable<Machine>} nodes
 * @param {'cpu' | 'memory' | 'gpu'} resource
 * @returns {Usage}
 */
export function total(nodes, resource) {
  const sum = { capacity: 0, used: 0 };
  for (const node of nodes) {
    sum.capacity += node[resource].capacity;
    sum.used += node[resource].used;
  }
  return sum;
}
