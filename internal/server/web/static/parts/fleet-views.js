// What the views of the fleet have in common: the tabs between them, which keep the selector.
import { call } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { fleet, onChange, total } from '../core/fleet.js';
import { number } from '../core/format.js';
import { paced } from '../core/live.js';
import { current, link } from '../core/route.js';

export const hasGPUs = () => total(fleet.nodes.values(), 'gpu').capacity > 0;

/**
 * @param {string} shown is the path of the present view
 * @param {AbortSignal} signal
 */
export function fleetViews(shown, signal) {
  const tabs = h('div', { class: 'tabs', role: 'navigation', 'aria-label': 'Views of the fleet' });
  let outages = 0;

  function draw() {
    const select = current().query.get('select') ?? '';
    /** @type {(path: string, title: string, count?: number) => HTMLElement} */
    const tab = (path, title, count) => h('a', { href: link(path, { select }), 'aria-current': path === shown && 'page' }, title, Boolean(count) && h('small', {}, ` ${number(count ?? 0)}`));
    fill(tabs, tab('fleet', 'Map'), tab('fleet/devices', !fleet.loaded || hasGPUs() ? 'GPUs' : 'Devices'), tab('fleet/outages', 'Out of use', outages));
  }

  onChange(signal, paced(signal, async () => {
    const reply = await call('ListOutages', { limit: 1 }).catch(() => undefined);
    if (reply) outages = reply.lost.total + reply.closed.total + reply.avoided.total;
    draw();
  }, 1000));
  // The selector's own listeners have put it in the address by then.
  for (const name of ['input', 'keyup', 'click']) document.addEventListener(name, draw, { signal });
  draw();
  return h('div', { class: 'heading' }, h('h1', {}, 'Fleet'), tabs);
}
