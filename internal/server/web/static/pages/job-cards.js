// The parts of a job's page that follow from one answer, and keep nothing.
import { h } from '../core/dom.js';
import { number, plural, shellWord } from '../core/format.js';
import { jobRef, link, nodeLink } from '../core/route.js';
import { owns } from '../core/session.js';
import { clock, duration } from '../core/time.js';
import { advice, funnel, verdict } from '../parts/explanation.js';
import { isService, isSweep, jobBadge, nameOf } from '../parts/job-state.js';
import { card, code, muted, notice } from '../parts/widgets.js';

/** @param {Api.Job} job */
function extent(job) {
  const { active, count, progress } = job;
  if (isSweep(job) && progress.succeeded > 0) return `${number(progress.succeeded)} of ${number(count)} done`;
  // While an index is being replaced, it has two instances.
  return active > count ? `${plural(active, 'instance')} placed` : `${number(active)} of ${plural(count, 'instance')} placed`;
}

/** @param {Api.Job} job */
export function heading(job) {
  const { active, ended, spec } = job;
  const facts = [
    ended ? `Ended ${clock(ended)}` : extent(job) + (!spec.hold && (isService(job) || spec.ready) ? `, ${number(job.ready)} ready` : ''),
    jobRef(job.id),
    `submitted by ${job.owner}, ${clock(job.submitted)}`,
    active > 0 && h('a', { href: link('fleet', { colour: `job:${jobRef(job.id)}` }) }, 'Show on the map'),
    h('a', { href: link('jobs', { find: `"${job.name}"` }) }, 'All runs'),
  ];
  return [h('h1', {}, job.name, jobBadge(job)), muted(facts.filter(Boolean).map((fact, i) => [i > 0 && ' · ', fact]))];
}

/**
 * @param {Api.Explanation} explanation
 * @param {Api.Job} job
 */
export const whyNot = (explanation, { ended }) =>
  h('section', { class: 'card lead' },
    h('header', {}, h('h2', {}, ended ? 'It found no node. As the fleet is now' : 'Why it waits'), !ended && h('a', { href: link('queue') }, 'See the queue')),
    verdict(explanation),
    h('div', { class: 'columns wide-first' }, funnel(explanation), h('div', { class: 'advice' }, advice(explanation))));

/** @param {Api.Explanation} explanation */
export const whyThere = ({ summary, why, notes }) =>
  card('Why it is there', h('p', {}, summary), h('ul', { class: 'reasons' }, why.map((reason) => h('li', {}, reason))), notes.map((note) => notice(note)));

/** @param {Api.Description} description */
export const driftCard = ({ job, drifted, driftFound, driftChecked }) =>
  driftFound > 0 && card(['Drift ', h('small', {}, plural(driftFound, 'instance'), driftChecked < job.active && ` of ${number(driftChecked)} checked`)],
    h('ul', { class: 'drift' }, drifted.map((instance) =>
      h('li', {}, h('b', {}, nameOf(instance)), ' on ', h('a', { href: nodeLink(instance.node) }, instance.node), instance.drift.map((rule) => muted(rule))))),
    muted('Rules act at placement, so nothing is evicted.', isService(job) && [' ', code(`berth rebalance ${jobRef(job.id)}`), ' moves what has drifted.']));

/** @param {Api.Job} job */
export function requestCard(job) {
  const { spec } = job;
  const codes = (/** @type {string[]} */ texts) => texts.length > 0 && texts.flatMap((text) => [code(text), ' ']);
  const command = [h('pre', {}, spec.command.map(shellWord).join(' ')), !owns(job) && muted('Only the job’s owner and admins see its path and arguments.')];
  const facts = {
    'Each asks for': Object.entries(spec.resources).map(([resource, amount]) => `${amount} ${resource}`).join(', ') || 'the least: 100m cpu, 64Mi memory',
    Image: spec.image && code(spec.image),
    Digest: spec.imageDigest && code(spec.imageDigest),
    Mounts: codes(spec.mounts),
    Command: spec.hold ? 'none: it only holds room' : spec.command.length ? command : 'the image’s own',
    Ports: Object.entries(spec.ports).sort().map(([name, port]) => `${name} (${port || 'any free'})`).join(', '),
    'Ready when': spec.ready && code(spec.ready),
    Labels: codes(spec.labels),
    Group: spec.group,
    Restart: spec.restart || (spec.retries ? '' : 'never'),
    Retries: spec.retries,
    'At once': spec.maxRunning && `at most ${number(spec.maxRunning)}`,
    'Time limit': spec.timeLimit && duration(1000 * parseFloat(spec.timeLimit)),
    Strategy: spec.strategy,
    Priority: spec.priority,
  };
  return card('Request', h('dl', {}, Object.entries(facts).filter(([, value]) => value).map(([term, value]) => [h('dt', {}, term), h('dd', {}, value)])));
}
