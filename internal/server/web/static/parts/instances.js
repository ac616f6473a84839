// The instances of a job or a node.
import { fill, h } from '../core/dom.js';
import { bytes } from '../core/format.js';
import { listInstances } from '../core/list.js';
import { serial } from '../core/live.js';
import { here } from '../core/place.js';
import { jobLink, nodeLink } from '../core/route.js';
import { clock } from '../core/time.js';
import { hostPort, instanceBadge, nameOf, outcomeOf } from './job-state.js';
import { badge, bar, button, loading, muted, showFailure, table } from './widgets.js';

const pageSize = 20;

const choices = {
  Live: { request: { liveOnly: true }, none: 'None is live.' },
  Failed: { request: { filter: { states: ['FAILED', 'LOST'] }, newest: true }, none: 'None has failed.' },
  All: { request: {}, none: 'There are none.' },
};

/** @typedef {keyof typeof choices} Choice */

/**
 * @param {{job?: string, node?: string}} of is read anew at each refresh
 * @param {(instance: Api.Instance) => unknown} [open] is for a list on its job's own page
 */
export function instanceList(of, open) {
  const body = h('div', {}, loading());
  const tabs = h('div', { class: 'tabs', role: 'group', 'aria-label': 'Which instances' });
  // The trail has the tokens of the pages up to the one that is shown.
  const view = /** @type {{chosen?: Choice, trail: string[]}} */ (here().kept.instances ??= { trail: [''] });
  const list = { usual: /** @type {Choice} */ ('Live'), isStarting: false };
  let next = '';

  const refresh = serial(async () => {
    const chosen = view.chosen ?? list.usual;
    fill(tabs, /** @type {Choice[]} */ (Object.keys(choices)).map((choice) =>
      h('button', { 'aria-pressed': String(choice === chosen), click: () => turn([''], choice) }, choice)));
    try {
      const page = await listInstances({ ...of, ...choices[chosen].request }, pageSize, view.trail.at(-1));
      next = page.next;
      list.isStarting = page.items.some(({ state }) => state === 'PLACED');
      fill(body,
        page.items.length
          ? table(of.job ? ['Instance', 'State', 'Node', 'Created', 'Notes'] : ['Instance', 'State', 'Created', 'Notes'], page.items.map(row))
          : muted(view.trail.length > 1 ? 'There are no more.' : choices[chosen].none),
        h('div', { class: 'pager', 'data-key': 'pager' },
          view.trail.length > 1 && button('Previous', () => turn(view.trail.slice(0, -1))),
          next && button(`Next ${pageSize}`, () => turn([...view.trail, next]))));
    } catch (error) {
      showFailure(body, error);
    }
  });

  function turn(/** @type {string[]} */ trail, chosen = view.chosen ?? list.usual) {
    Object.assign(view, { trail, chosen });
    refresh();
  }

  /**
   * @param {Api.Instance} instance
   * @param {number} at
   * @param {Api.Instance[]} all
   */
  function row(instance, at, all) {
    const isRepeated = instance.state === 'PENDING' && instance.reason && instance.reason === all[at - 1]?.reason;
    const href = `${jobLink(instance.jobId)}?index=${instance.index}&run=${instance.id}`;
    const stay = (/** @type {MouseEvent} */ event) => {
      if (!open || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      open(instance);
    };
    return [
      h('a', { href, click: stay }, nameOf(instance)),
      instanceBadge(instance),
      ...(of.job ? [instance.node && h('a', { href: nodeLink(instance.node) }, instance.node)] : []),
      h('time', {}, clock(instance.created)),
      h('div', { class: 'notes' }, isRepeated ? 'as above' : notes(instance)),
    ];
  }

  const element = h('section', { class: 'card instances' }, h('header', {}, h('h2', {}, 'Instances'), tabs), body);
  return Object.assign(list, { element, refresh });
}

/** @param {Api.Instance} instance */
function notes(instance) {
  const { pull, ended, address, version } = instance;
  const lostOutput = Number(instance.lostOutput);
  const facts = [
    version > 1 && `version ${version}`,
    instance.ready && 'ready',
    ...Object.entries(instance.devices).map(([resource, { names }]) => `${resource} ${names.join(', ')}`),
    ...(ended ? [] : Object.entries(instance.ports).sort().map(([name, port]) => `${name} ${hostPort(address, port)}`)),
    outcomeOf(instance),
  ];
  return [
    ...instance.drift.map((rule) => h('div', {}, badge('drift'), ` ${rule}`)),
    lostOutput > 0 && h('div', {}, badge('lost'), ` ${bytes(lostOutput)} of its output was not kept`),
    pull && h('span', { class: 'progress pull' }, bar(Number(pull.doneBytes) / Number(pull.totalBytes))),
    facts.filter(Boolean).join(' · '),
  ];
}
