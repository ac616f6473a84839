// The one copy of the fleet that all pages draw from.
import { follow, paced, serial } from './live.js';
import { steady } from './pointer.js';

/** @typedef {{capacity: number, used: number}} Usage */
/**
 * @typedef {object} Machine
 * @property {string} id
 * @property {'up' | 'cordoned' | 'draining' | 'faulty' | 'down'} state
 * @property {boolean} warned
 * @property {boolean} hasCordonedDevices
 * @property {boolean} avoided is also set if only one of its devices is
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

/** What has changed since the pages were last told. */
export class Change {
  /** @type {Set<string>} */
  nodes = new Set();
  /** @type {Set<string>} */
  jobs = new Set();

  /** @param {boolean} everything */
  constructor(everything) {
    this.anyJob = this.anyNode = this.anyAttribute = everything;
  }

  /** @param {string} [name] is left out for any job */
  hasJob(name) {
    return this.anyJob || (name === undefined ? this.jobs.size > 0 : this.jobs.has(name));
  }

  /** @param {string} [id] is left out for any node */
  hasNode(id) {
    return this.anyNode || (id === undefined ? this.nodes.size > 0 : this.nodes.has(id));
  }

  /** @param {Api.FleetUpdate} update */
  add({ full, nodes, removedNodes, changedJobs, anyJobChanged }) {
    this.anyNode ||= full;
    this.anyJob ||= anyJobChanged;
    for (const id of [...nodes.ids, ...removedNodes]) this.nodes.add(id);
    for (const name of changedJobs) this.jobs.add(name);
  }
}

const changes = new EventTarget();
let untold = new Change(false);

const announce = serial(async () => {
  await steady();
  const detail = untold;
  untold = new Change(false);
  changes.dispatchEvent(new CustomEvent('change', { detail }));
});

/** @type {Map<string, Map<string, number>> | undefined} */
let tally;

/**
 * Calls back once the fleet is known, and after each change to the cluster: at most twice a second.
 * @param {AbortSignal} signal
 * @param {(change: Change) => unknown} callback
 */
export function onChange(signal, callback) {
  changes.addEventListener('change', (event) => callback(/** @type {CustomEvent<Change>} */ (event).detail), { signal });
  if (fleet.loaded) callback(new Change(true));
}

/**
 * Refreshes at once after a change to what a page is about. Other changes can
 * alter it too, as they do a reason for waiting, and get a refresh every few seconds.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} refresh must be cheap for the server, whatever the size of the cluster
 * @param {(change: Change) => boolean} concerns
 */
export function track(signal, refresh, concerns) {
  const unhurried = paced(signal, refresh, 3000);
  onChange(signal, (change) => (concerns(change) ? refresh() : unhurried()));
}

/**
 * @param {AbortSignal} signal
 * @param {(connected: boolean) => void} report
 */
export function watchFleet(signal, report) {
  fleet.loaded = false;
  const take = (/** @type {Api.FleetUpdate} */ update) => {
    report(true);
    if (update.idle) return;
    if (apply(update)) untold.anyAttribute = true;
    untold.add(update);
    announce();
  };
  return follow('WatchFleet', () => ({}), signal, take, () => report(false));
}

/**
 * Tells whether a node has come, gone or changed its attributes, and so whether a selector may match others.
 * @param {Api.FleetUpdate} update
 */
function apply({ full, nodes: table, removedNodes, jobs, waiting, active }) {
  Object.assign(fleet, { loaded: true, jobs, waiting, active });
  if (full) fleet.nodes.clear();
  const isRetyped = table.attributes.some(({ name, type }) => fleet.types.get(name) !== type);
  const earlier = table.ids.map((id) => fleet.nodes.get(id)?.attributes);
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
      avoided: Boolean(flags & 128),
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
  const differs = full || isRetyped || removedNodes.length > 0 || rows.some(({ attributes }, row) =>
    attributes.size !== earlier[row]?.size || [...attributes].some(([name, value]) => earlier[row]?.get(name) !== value));
  if (differs) tally = undefined;
  return differs;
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
