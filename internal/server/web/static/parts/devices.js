// A node's devices as cells, each with who holds it.
import { call } from '../core/api.js';
import { h } from '../core/dom.js';
import { capital, number, percent, quoted } from '../core/format.js';
import { jobLink, nodeLink } from '../core/route.js';
import { browsable, item } from './browse.js';
import { palette } from './palette.js';

/** @type {Record<string, string>} */
const meanings = {
  CLOSED: 'It is closed to new work',
  LOST: 'It is out of use: its agent does not offer it, is silent, or cannot start work',
  AVOIDED: 'All jobs keep off it for now, as work keeps failing there',
};

/** @param {number} millis */
const part = (millis) => percent({ used: millis, capacity: 1000 });

/**
 * @param {{id: string, devices: Api.DeviceUse[]}} node
 * @param {import('./palette.js').Palette} colourOf
 * @param {string} [owner] is whose devices stand out
 */
export const deviceCells = ({ id, devices }, colourOf, owner = '') =>
  h('div', { class: 'cells' }, devices.map(({ resource, name, state, holders, omittedHolders, usedMillis }) => {
    const [first] = holders;
    const sharers = holders.length + omittedHolders;
    const owners = [...new Set(holders.map((holder) => holder.owner))];
    const lines = [
      `${resource} ${name} on ${id}`,
      meanings[state] ?? (first ? '' : 'Free'),
      ...holders.map((holder) => `${holder.job}/${holder.index} of ${holder.owner} holds ${holder.millis < 1000 ? part(holder.millis) : 'it'}`),
      omittedHolders ? `And ${number(omittedHolders)} more` : '',
    ];
    const isOneJob = first && !omittedHolders && holders.every(({ jobId }) => jobId === first.jobId);
    return item(lines, {
      href: isOneJob ? `${jobLink(first.jobId)}?index=${first.index}` : nodeLink(id),
      class: `cell ${state.toLowerCase()}${owner && !owners.includes(owner) ? ' faint' : ''}`,
      '--hue': first && colourOf(owners.length === 1 ? first.owner : ''), '--used': Math.min(usedMillis / 1000, 1),
    },
    h('span', { class: 'name' }, h('span', {}, resource === 'gpu' ? name : `${resource} ${name}`), state in meanings ? h('em', {}, capital(state.toLowerCase())) : first && usedMillis < 1000 && part(usedMillis)),
    first && [h('b', {}, sharers === 1 ? `${first.job}/${first.index}` : isOneJob ? `${first.job} ×${sharers}` : `${number(sharers)} instances`), h('small', {}, owners.join(', '))],
    state === 'FREE' && h('small', {}, 'free'));
  }));

/** The devices of one node, for its page. */
export function deviceCard() {
  const cells = browsable('Devices');
  const element = h('section', { class: 'card devices', hidden: true }, h('h2', {}, 'Devices'), cells.element);
  async function refresh(/** @type {string} */ id) {
    const { nodes: [node], holdings } = await call('ListDevices', { selector: `NODE_ID=${quoted(id)}` });
    element.hidden = !node;
    cells.draw(node && h('div', { class: 'row' }, deviceCells(node, palette(holdings.map(({ owner }) => owner)))));
  }
  return { element, refresh };
}
