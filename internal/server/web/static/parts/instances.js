// The instances of a job or a node.
import { call } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { bytes, clock } from '../core/format.js';
import { serial } from '../core/live.js';
import { jobLink, nodeLink } from '../core/route.js';
import { badge, button, loading, muted, showFailure, table } from './widgets.js';

const pageSize = 20;

/**
 * @param {{job?: string, node?: string}} of is read anew at each refresh
 * @param {(index: number) => unknown} [explain] is for a list on its job's own page
 */
export function instanceList(of, explain) {
  const body = h('div', {}, loading());
  const finished = h('input', { type: 'checkbox', change: () => turn(['']) });
  // The tokens of the pages up to the one that is shown.
  let trail = [''];
  let next = '';

  const refresh = serial(async () => {
    try {
      const reply = await call('ListInstances', { ...of, liveOnly: !finished.checked, pageSize, pageToken: trail.at(-1) });
      next = reply.nextPageToken;
      fill(body,
        reply.instances.length
          ? table(of.job ? ['Instance', 'State', 'Node', 'Created', 'Notes'] : ['Instance', 'State', 'Created', 'Notes'], reply.instances.map(row))
          : muted(finished.checked ? 'There are none.' : 'None is live.'),
        h('div', { class: 'pager' },
          trail.length > 1 && button('Previous', () => turn(trail.slice(0, -1))),
          next && button(`Next ${pageSize}`, () => turn([...trail, next]))));
    } catch (error) {
      showFailure(body, error);
    }
  });

  function turn(/** @type {string[]} */ to) {
    trail = to;
    refresh();
  }

  /**
   * @param {Api.Instance} instance
   * @param {number} at
   * @param {Api.Instance[]} all
   */
  function row(instance, at, all) {
    const repeated = instance.state === 'PENDING' && instance.reason && instance.reason === all[at - 1]?.reason;
    const name = `${instance.job}/${instance.index}`;
    const devices = Object.entries(instance.devices).map(([resource, { names }]) => `${resource} ${names.join(', ')}`);
    const lostOutput = Number(instance.lostOutput);
    return [
      explain
        ? h('button', { class: 'link', title: 'Explain this instance', click: () => explain(instance.index) }, name)
        : h('a', { href: `${jobLink(instance.jobId)}?index=${instance.index}` }, name),
      badge(instance.stopping ? 'stopping' : instance.state),
      ...(of.job ? [instance.node && h('a', { href: nodeLink(instance.node) }, instance.node)] : []),
      h('time', {}, clock(instance.created)),
      h('div', { class: 'notes' },
        instance.drift.map((rule) => h('div', {}, badge('drift'), ` ${rule}`)),
        lostOutput > 0 && h('div', {}, badge('lost'), ` ${bytes(lostOutput)} of its output was not kept`),
        repeated ? 'as above' : [...devices, instance.reason || (instance.exitCode === undefined ? '' : `exit status ${instance.exitCode}`)].filter(Boolean).join(' · ')),
    ];
  }

  const element = h('section', { class: 'card instances' },
    h('header', {}, h('h2', {}, 'Instances'), h('label', { class: 'check' }, finished, 'Show finished')), body);
  return { element, refresh, finished };
}
